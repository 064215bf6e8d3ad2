"""Names in a cell's smoke tests that lead nowhere. Unchecked, they would show only once the image is built."""

import difflib
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from imgbuild.documents.yaml_tree import place_of
from imgbuild.files import PROBES, SHIPPED_MATRIX
from imgbuild.matrix.cell import Cell, LooseEnd
from imgbuild.matrix.definitions import Definitions
from imgbuild.waivers import GPU_LOAD_CHECK

# The suite runs each of these if some component fills in the field.
IMPORT_CHECKS = {"imports": "imports", "gpu-imports": "gpu_imports"}


def find_loose_ends(definitions: Definitions, cell: Cell) -> tuple[LooseEnd, ...]:
    return (*_absent_modules(cell), *_absent_checks(definitions, cell))


@cache
def _probe_modules() -> frozenset[str]:
    return frozenset(".".join(file.relative_to(PROBES).with_suffix("").parts) for file in PROBES.rglob("[!_]*.py"))


def _absent_modules(cell: Cell) -> Iterator[LooseEnd]:
    modules, layers = _probe_modules(), [*cell.written.components.values(), cell.written.stack]
    written = {name: probe.get("module") for layer in layers for name, probe in (layer.get("probes") or {}).items()}
    for name, probe in cell.probes.items():
        if probe.module and probe.module not in modules:
            yield LooseEnd("module", probe.module, place_of(written[name]), _nearest(probe.module, modules))


def _absent_checks(definitions: Definitions, cell: Cell) -> Iterator[LooseEnd]:
    parts = cell.everything.values()
    defined = {"versions", GPU_LOAD_CHECK, *cell.probes}
    defined |= {check for check, field in IMPORT_CHECKS.items() if any(getattr(part, field) for part in parts)}
    if defined.issuperset(cell.stack.required_checks):
        return
    written = definitions.as_written()
    elsewhere = {*IMPORT_CHECKS, *_probe_names(written)}
    own = written["stacks"][cell.name][-1].get("required_checks") or ()
    required = definitions.inherited("stacks", cell.name)[0]["required_checks"]
    for name, place in {str(name): place_of(name) for name in required if name not in defined}.items():
        # A user changes a shipped stack from outside, with --toolchain or `components`, so its list is inherited too.
        inherited = name not in own or place.startswith(f"{SHIPPED_MATRIX}:")
        yield LooseEnd("removed" if inherited and name in elsewhere else "check", name, place, _nearest(name, defined))


def _probe_names(tree: Any) -> Iterator[str]:
    if isinstance(tree, dict):
        if isinstance(probes := tree.get("probes"), dict):
            yield from (name for name, probe in probes.items() if probe)
        tree = list(tree.values())
    for branch in tree if isinstance(tree, list) else ():
        yield from _probe_names(branch)


def _nearest(name: str, valid: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(name, sorted(valid), n=1, cutoff=0.4)), None)
