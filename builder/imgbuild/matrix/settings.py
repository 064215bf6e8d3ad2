"""What a cell holds, each thing with the place that set it."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from imgbuild.credentials import is_secret
from imgbuild.documents.yaml_tree import place_of
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.component import SOURCE_KEYS, Component, Probe, VersionSettings
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.layers import fill
from imgbuild.matrix.loose_ends import IMPORT_CHECKS
from imgbuild.matrix.schema import Layer, Stack, Toolchain
from imgbuild.reports.matrix import Setting

_PATCH_KINDS = ("file", "input", "cherry_pick", "edit")


class _Part(NamedTuple):
    """A toolchain, component or stack, as it counts and as it was written."""

    name: str
    model: Toolchain | Component | VersionSettings | Stack
    layer: Layer

    def written(self, field: str) -> Any:
        """Empty for a field that does not count, as when the toolchain holds the component."""
        return self.layer.get(field) or {} if getattr(self.model, field, None) else {}


def settings_of(definitions: Definitions, cell: Cell, locked: Mapping[str, str]) -> list[Setting]:
    """`locked` has the commit or version to which the lock has resolved each pin."""
    parts = [
        _Part(cell.toolchain_name, cell.toolchain, cell.written.toolchain),
        *(
            part
            for name, one in cell.everything.items()
            for part in _parts_of(name, one, cell.written.components[name])
        ),
        _Part(cell.name, cell.stack, cell.written.stack),
    ]
    return [
        *_outline(definitions, cell),
        *_pins(cell, locked),
        *_patches(parts),
        *_packages(cell, parts),
        *_variables(parts),
        *_checks(cell, parts),
    ]


def _parts_of(name: str, component: Component, layer: Layer) -> Iterator[_Part]:
    for versions, settings in component.for_versions.items():
        yield _Part(f"{name} {versions}", settings, layer["for_versions"][versions])
    yield _Part(name, component, layer)


def _outline(definitions: Definitions, cell: Cell) -> Iterator[Setting]:
    stack = cell.written.stack
    yield Setting("stack", "name", " < ".join(cell.lineage), definitions.names("stacks")[cell.name])
    place = "--arch" if cell.written.has_chosen_archs else _place_of_key(stack, "archs")
    yield Setting("stack", "archs", " ".join(cell.archs), place)
    for field in ("cutoff", "dockerfile"):
        if value := stack.get(field):
            yield Setting("stack", field, value, place_of(value))
    first = stack["toolchains"][0]
    place = place_of(first) if first == cell.toolchain_name else "--toolchain"
    yield Setting("toolchain", "name", cell.toolchain_name, place)


def _pins(cell: Cell, locked: Mapping[str, str]) -> Iterator[Setting]:
    for name in sorted(cell.pins, key=lambda name: name in cell.components):
        words, component = [cell.pins[name]], cell.components.get(name)
        if name in locked and name in cell.components and locked[name] != cell.pins[name]:
            words.append(f"({locked[name]})")
        words += [f"from {source}" for key in SOURCE_KEYS if (source := getattr(component, key, None))]
        if component and component.kernels and component.chosen_kernels:
            words.append(f"with the kernels {component.chosen_kernels.name}")
        yield Setting("pin" if component else "toolchain", name, " ".join(words), cell.places[name])


def _patches(parts: list[_Part]) -> Iterator[Setting]:
    for part in parts:
        for patch in part.written("patches"):
            kind = next(kind for kind in _PATCH_KINDS if patch.get(kind))
            yield Setting("patch", part.name, f"{kind} {patch[kind]}", place_of(patch[kind]))


def _packages(cell: Cell, parts: list[_Part]) -> Iterator[Setting]:
    for field in ("pip", "requires", "apt", "conda"):
        for part in parts:
            origin = f"{field} of {part.name}"
            for text in part.written(field):
                yield Setting("package", fill(text, cell.pins), origin, place_of(text))
    for part in parts:
        for name in part.written("leave_out"):
            if canonicalize_name(name) in cell.left_out:
                yield Setting("package", name, "left out", place_of(name))
    for name, (_, place) in _last_words(parts, "overrides").items():
        yield Setting("package", name, f"overridden to {cell.overrides[canonicalize_name(name)]}", place)


def _variables(parts: list[_Part]) -> Iterator[Setting]:
    for field, when in (("env", ""), ("launch_env", " (at launch)")):
        for name, (part, place) in _last_words(parts, field).items():
            value = getattr(part.model, field)[name]
            shown = "unset" if value is None else "***" if is_secret(name, value) else value
            yield Setting("variable", name, shown + when, place)


def _checks(cell: Cell, parts: list[_Part]) -> Iterator[Setting]:
    for check, field in IMPORT_CHECKS.items():
        for part in parts:
            if modules := part.written(field):
                yield Setting("check", check, ", ".join(modules), place_of(modules[-1]))
    probes = cell.probes
    for name, (_, place) in _last_words(parts, "probes").items():
        if name in probes:
            yield Setting("check", name, _described(probes[name]), place)
    for field, meaning in (("required_checks", "required for a release"), ("waive", "waived")):
        yield from (Setting("check", name, meaning, place_of(name)) for name in parts[-1].written(field))


def _described(probe: Probe) -> str:
    return " ".join([str(probe.module or probe.script), *probe.args]) + (f" (GPUs: {probe.gpus})" if probe.gpus else "")


def _last_words(parts: list[_Part], field: str) -> dict[str, tuple[_Part, str]]:
    """For each key of a mapping that several parts have, the part whose value counts, and its place."""
    return dict(sorted({str(key): (part, place_of(key)) for part in parts for key in part.written(field)}.items()))


def _place_of_key(layer: Layer, name: str) -> str:
    return next(place_of(key) for key in layer if key == name)
