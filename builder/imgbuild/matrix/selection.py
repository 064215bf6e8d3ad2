"""Picks a cell out of the definitions, with the command line's changes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from imgbuild.documents.models import Model, validate
from imgbuild.documents.yaml_tree import Text, place_of
from imgbuild.errors import UsageError, unknown
from imgbuild.matrix import values as v
from imgbuild.matrix.cell import Cell, Written
from imgbuild.matrix.component import SOURCE_KEYS, Component
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.fragment import read_fragment
from imgbuild.matrix.layers import filled, has_source, overlay, overlay_component, with_small_commits
from imgbuild.matrix.loose_ends import find_loose_ends
from imgbuild.matrix.own_requests import with_overrides
from imgbuild.matrix.requirements import specifier
from imgbuild.matrix.schema import Layer, Stack, Toolchain
from imgbuild.matrix.trial_sources import trial_sources

RESERVED_NAMES = ("toolchain", "build-tools", "runtime", "image")

_TOOLCHAIN_PINS = ("base", "rocm", "python")
_LITERAL = frozenset({"script", "patches", "pins", "components", "launch_env"})
# These describe our build of a component, and say nothing of a copy that the toolchain holds.
_OF_OWN_BUILD: dict[str, object] = {
    "requires": (),
    "leave_out": (),
    "overrides": {},
    "for_versions": {},
    "apt": (),
    "env": {},
}


@dataclass(frozen=True)
class Choice:
    stack: str = ""  # empty only where the choice is a limit on many stacks
    toolchain: str | None = None
    archs: tuple[str, ...] | None = None
    pins: Mapping[str, str] = field(default_factory=dict)


class _CellPins(NamedTuple):
    of_toolchain: Layer  # before the stack's changes
    written: Layer  # all of them, each with its place
    checked: dict[str, str]  # the same, in their normal form


class _Pins(Model):
    pins: dict[v.Name, v.Pin]


class _Lines(Model):
    pins: dict[v.Name, v.Line]


class _Named(Model):
    name: v.Name


def checked_name(name: str, *, place: str) -> str:
    return validate(_Named, {"name": name}, place=place).name


def read_stack(definitions: Definitions, name: str) -> Stack:
    layer, (name, *_) = definitions.inherited("stacks", name)
    place = definitions.names("stacks")[name]
    checked_name(name, place=place)
    return validate(Stack, layer, place=place)


def every_choice(definitions: Definitions, stacks: Sequence[str], limits: Choice) -> Iterator[Choice]:
    """Each stack on each of its toolchains, for each of its archs alone, as far as `limits` allows."""
    for name in stacks:
        stack = read_stack(definitions, name)
        for toolchain, arch in product(stack.toolchains, stack.archs):
            if limits.toolchain in (None, toolchain) and arch in (limits.archs or stack.archs):
                yield Choice(name, toolchain, (arch,), limits.pins)


def select(definitions: Definitions, choice: Choice) -> Cell:
    stack = read_stack(definitions, choice.stack)
    stack_layer, lineage = definitions.inherited("stacks", choice.stack)
    toolchain_layer, (toolchain_name, *_) = definitions.inherited(
        "toolchains", choice.toolchain or stack_layer["toolchains"][0]
    )
    archs = choice.archs or _default_archs(stack, toolchain_layer)
    toolchain_place = definitions.names("toolchains")[toolchain_name]
    trials = trial_sources(choice.pins)
    set_pins = {**choice.pins, **{name: trial.pin for name, trial in trials.items()}}
    pins = _pins(toolchain_layer, stack_layer, set_pins, archs, toolchain_place)
    usual = _without_trials(definitions, choice, trials) if trials else None
    sources = {v.normal_name(name): trial.change for name, trial in trials.items()}
    if not definitions.is_earlier:  # the first release's locks hold a commit as it was typed
        pins = _pins_with_small_commits(pins)

    changes = [toolchain_layer.get("components", {}), stack_layer.get("components", {})]
    layers = _component_layers(definitions, pins.written, pins.of_toolchain, changes)
    layers |= {name: overlay_component(layers[name], change) for name, change in sources.items()}
    layers = layers if definitions.is_earlier else with_small_commits(layers)
    added = {name for name, layer in layers.items() if name in sources or _is_added(name, layer, pins)}
    held_pins = {name: pin if name in added else pins.checked[name] for name, pin in pins.of_toolchain.items()}
    toolchain = _toolchain(toolchain_layer, held_pins, archs, toolchain_place)
    components = {name: _component(layers[name], pins.written[name], archs, held_pins) for name in sorted(layers)}
    sourced_by_arch = frozenset(name for name, layer in layers.items() if _is_sourced_by_arch(layer))
    cell = Cell(
        name=lineage[0],
        lineage=tuple(lineage),
        stack=_with_device_packages(stack, toolchain),
        toolchain_name=toolchain_name,
        toolchain=toolchain,
        toolchains_on_offer=definitions.offered_toolchains(),
        toolchain_in_tag=bool(choice.toolchain) and toolchain_name != _first_default(definitions, choice.stack),
        archs=archs,
        varies_by_arch=bool(toolchain.base_by_arch or toolchain.device_packages or sourced_by_arch)
        or any("${arch}" in str(layer.get("requires")) for layer in layers.values()),
        sourced_by_arch=sourced_by_arch,
        pins=pins.checked,
        places={name: place_of(pin) for name, pin in pins.written.items()},
        set_pins=frozenset(map(v.normal_name, choice.pins)),
        held={name: _as_held(component) for name, component in components.items() if name not in added},
        components={name: component for name, component in components.items() if name in added},
        declared={
            name: component for name, component in components.items() if name in added and component.for_versions
        },
        has_earlier_recipes=definitions.is_earlier,
        replaced=dict.fromkeys(sources, usual) if usual else {},
        written=Written(stack_layer, toolchain_layer, layers, bool(choice.archs)),
        last_layer=read_fragment(stack.dockerfile) if stack.dockerfile else (),
    )
    _check_references(cell)
    # The first release let an inherited word win, and its locks were made so.
    cell = with_overrides(cell, None if definitions.is_earlier else definitions.stack_layers(choice.stack))
    return replace(cell, loose_ends=find_loose_ends(definitions, cell))


def _without_trials(definitions: Definitions, choice: Choice, trials: Collection[str]) -> Cell:
    usual = select(definitions, replace(choice, pins={k: pin for k, pin in choice.pins.items() if k not in trials}))
    for name in trials:
        if v.normal_name(name) not in usual.everything:
            remedy = f"A folder or a fork can replace the source of: {', '.join(sorted(usual.everything))}."
            raise UsageError(f"{name} is no component", place=f"--set {name}", remedy=remedy)
    return usual


def _pins(toolchain: Layer, stack: Layer, set_pins: Mapping[str, str], archs: tuple[str, ...], place: str) -> _CellPins:
    # Only the shape is checked now. The values are checked once their placeholders are filled.
    validate(_Lines, {"pins": toolchain.get("pins", {})}, place=place)
    of_toolchain = _base_for(toolchain, archs, place) | toolchain.get("pins", {})
    written = _with_set_pins(overlay(of_toolchain, stack.get("pins", {})), set_pins)
    of_toolchain, written = filled([of_toolchain, written], {"rocm": written.get("rocm", "")})
    checked = dict(sorted(validate(_Pins, {"pins": written}, place=place).pins.items()))
    if missing := [name for name in _TOOLCHAIN_PINS if name not in checked]:
        raise UsageError(f"the toolchain pins no {missing[0]}", place=place, remedy="Add it under `pins`.")
    return _CellPins(of_toolchain, written, checked)


def _pins_with_small_commits(pins: _CellPins) -> _CellPins:
    of_toolchain, written = (with_small_commits(layer, is_ref=True) for layer in (pins.of_toolchain, pins.written))
    checked = {name: pin.lower() if written[name] != pins.written[name] else pin for name, pin in pins.checked.items()}
    return _CellPins(of_toolchain, written, checked)


def _is_added(name: str, component: Layer, pins: _CellPins) -> bool:
    """Whether the stack adds the component, rather than the toolchain holding it.

    Moving a pin of the toolchain changes the toolchain, unless the component has a source to build on top of it.
    """
    if name not in pins.of_toolchain:
        return True
    return pins.checked[name] != pins.of_toolchain[name] and bool(component.keys() & set(SOURCE_KEYS))


def _is_sourced_by_arch(layer: Layer) -> bool:
    """Whether the list of archs is filled into a field that a lock may depend on."""
    return any(
        _is_sourced_by_arch(value) if isinstance(value, dict) else "${archs" in str(value)
        for key, value in layer.items()
        if key not in {*_LITERAL, "env", "probes"}
    )


def _first_default(definitions: Definitions, stack: str) -> str:
    """The stack's default toolchain in the first release. Tags go by it, so that a new default changes no tag."""
    layer, _ = [definitions, *definitions.earlier()][-1].inherited("stacks", stack)
    return str(layer["toolchains"][0])


def _toolchain(layer: Layer, pins: Layer, archs: tuple[str, ...], place: str) -> Toolchain:
    layer = filled(layer, pins, literal=_LITERAL) | {"pins": pins}
    if isinstance(by_pattern := layer.get("device_packages"), dict):
        for pattern, packages in by_pattern.items():
            by_pattern[pattern] = _for_each_arch(packages, [arch for arch in archs if fnmatchcase(arch, pattern)])
    return validate(Toolchain, layer, place=place)


def _for_each_arch(requirements: Any, archs: Sequence[str]) -> Any:
    """Anything but a list is left for validation to refuse."""
    if not isinstance(requirements, list):
        return requirements
    return [filled(item, {"arch": arch}) for item in requirements for arch in archs]


def _with_device_packages(stack: Stack, toolchain: Toolchain) -> Stack:
    """Adds the per-arch packages to the stack's, so that the toolchain stays the same for every arch."""
    packages = [text for listed in toolchain.device_packages.values() for text in listed]
    indexes = {Requirement(text).name: toolchain.index for text in packages}
    return stack.model_copy(update={"pip": tuple(sorted({*stack.pip, *packages})), "indexes": indexes | stack.indexes})


def _as_held(component: Component) -> Component:
    return component.model_copy(update=_OF_OWN_BUILD) if component.is_built else component


def _default_archs(stack: Stack, toolchain: Layer) -> tuple[str, ...]:
    """The stack's archs. If they need different bases, only those that share the base of the last one."""
    by_arch = toolchain.get("base_by_arch")
    if not isinstance(by_arch, dict):
        return stack.archs
    return tuple(arch for arch in stack.archs if by_arch.get(arch) == by_arch.get(stack.archs[-1]))


def _base_for(toolchain: Layer, archs: tuple[str, ...], place: str) -> Layer:
    by_arch = toolchain.get("base_by_arch")
    if not isinstance(by_arch, dict):
        return {}
    for arch in archs:
        if arch not in by_arch:
            raise UsageError(f"the toolchain has no base for {arch}", place=place, remedy=f"Use {', '.join(by_arch)}.")
    if any(by_arch[arch] != by_arch[archs[0]] for arch in archs):
        raise UsageError(
            f"the base differs between {' and '.join(archs)}, so one image cannot serve them",
            place=place,
            remedy=f"Build one at a time: --arch {archs[0]}",
        )
    return {"base": by_arch[archs[0]]}


def _with_set_pins(pins: Layer, changes: Mapping[str, str]) -> Layer:
    for name in changes:
        if v.normal_name(name) not in pins:
            raise unknown("pin", name, pins, place="--set")
    return pins | {v.normal_name(name): Text(pin, f"--set {name}", Path()) for name, pin in changes.items()}


def _component_layers(
    definitions: Definitions, pins: Layer, toolchain_pins: Layer, changes: Sequence[Layer]
) -> dict[str, Layer]:
    known = definitions.names("components")
    layers = {}
    for name in pins:
        if name in RESERVED_NAMES:
            raise UsageError(f"'{name}' is the name of a build stage", place=place_of(name), remedy="Choose another.")
        if name in known or any(name in change for change in changes):
            layers[str(name)] = definitions.component(name)
            for change in changes:
                layers[name] = overlay_component(layers[name], change.get(name) or {})
            if "repository" in layers[name] and not has_source(layers[name]) and _is_git_ref(pins[name]):
                layers[name]["git"] = layers[name]["repository"]
        elif name not in toolchain_pins:
            error = unknown("pin", name, [*known, *toolchain_pins], place=place_of(name))
            error.remedy += " A package from the index goes under `pip`, anything else under `components`."
            raise error
    for name in changes[-1]:
        if name not in pins and name not in known:
            raise unknown("component", name, layers, place=place_of(name))
    return layers


def _is_git_ref(pin: str) -> bool:
    """A commit may happen to be all digits, like a version."""
    return bool(v.COMMIT.fullmatch(pin)) or not _is_version_or_range(pin)


def _is_version_or_range(pin: str) -> bool:
    try:
        SpecifierSet(specifier(pin))
    except InvalidSpecifier:
        return False
    return True


def _component(layer: Layer, pin: str, archs: Sequence[str], toolchain_pins: Mapping[str, str]) -> Component:
    placeholders = {**toolchain_pins, "pin": pin, "archs": ";".join(archs), "archs_comma": ",".join(archs)}
    layer = filled(layer, placeholders, literal=_LITERAL)
    if "requires" in layer:
        layer["requires"] = _for_each_arch(layer["requires"], archs)
    component = validate(Component, layer, place=next(map(place_of, reversed(layer)), place_of(pin)))
    # A ready-made wheel has nothing for an optional patch to change.
    return component if component.has_source_files else component.model_copy(update={"patches": ()})


def _check_references(cell: Cell) -> None:
    for name, component in cell.components.items():
        pin, place = cell.pins[name], cell.places[name]
        has_url = component.git or component.wheel or "://" in (component.sdist or "")
        if not has_url and not _is_version_or_range(pin):
            raise UsageError(
                f"{name} has no git source, so its pin must be a version or `any`, not '{pin}'", place=place
            )
        for patch in component.patches:
            if patch.cherry_pick and not cell.upstream(name)[0]:
                raise UsageError("cherry_pick needs a `git` source", place=place_of(patch.cherry_pick) or place)
        for source in component.inputs.values():
            in_git = [other for other, found in cell.everything.items() if found.git or other in cell.replaced]
            if source.component and source.component not in in_git:
                raise unknown("git component", source.component, in_git, place=place)
