"""A stack's own request for a package beats an override or a `leave_out` that it only inherits."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from imgbuild.matrix.cell import Cell
from imgbuild.matrix.known_versions import version_of_pin
from imgbuild.matrix.requirements import applies, name_of, parsed, specifier
from imgbuild.matrix.schema import Layer
from imgbuild.matrix.values import normal_pip_requirement


def with_overrides(cell: Cell, layers: Iterable[Layer] | None) -> Cell:
    """Fills in what is overridden and left out. The oldest layer comes first; without layers, no request counts."""
    is_opposed = cell.declared or cell.gathered("overrides") or cell.united("leave_out")
    cell = replace(cell, own_requests=_own_requests(cell, layers) if layers and is_opposed else {})
    return at_versions(cell, {})


def at_versions(cell: Cell, versions: Mapping[str, str]) -> Cell:
    """With the settings that its components have for these versions, or else for those that their pins name."""
    narrowed = {
        name: component.with_settings_of(component.ranges_for(versions.get(name) or version_of_pin(cell, name)))
        for name, component in cell.declared.items()
    }
    cell, requests = replace(cell, components=cell.components | narrowed), cell.own_requests
    overrides = {name: override.version for name, override in cell.gathered("overrides").items()}
    left_out = cell.united("leave_out")
    return replace(
        cell,
        overrides={
            name: _winner(pin, requests[name]) if requests.get(name) else pin for name, pin in overrides.items()
        },
        left_out=tuple(package for package in left_out if package not in requests),
    )


def _own_requests(cell: Cell, layers: Iterable[Layer]) -> dict[str, SpecifierSet]:
    """The packages that were asked for after the last word against them."""
    pinned = {
        name: cell.distribution(name) + specifier(cell.pins[name]) for name in cell.components.keys() - cell.built
    }
    asked: list[str] = []
    for layer in layers:
        asked += [text for text in map(_normal, _listed(layer, "pip")) if text in cell.stack.pip]
        asked += [pinned[name] for name in _listed(layer, "pins") if name in pinned]
        parts = (layer, *filter(None, (layer.get("components") or {}).values()))
        settled = {
            canonicalize_name(one) for part in parts for key in ("leave_out", "overrides") for one in _listed(part, key)
        }
        asked = [text for text in asked if name_of(text) not in settled]
    requests: dict[str, SpecifierSet] = {}
    for text in (*asked, *(pinned[name] for name in cell.set_pins if name in pinned)):
        if applies(text, cell.pins["python"]):
            requests[name_of(text)] = requests.get(name_of(text), SpecifierSet()) & parsed(text).specifier
    return requests


def _winner(override: str, request: SpecifierSet) -> str:
    """Where the two conflict the request takes the override's place, and so still settles what others ask for."""
    try:
        both = SpecifierSet(specifier(override)) & request
    except InvalidSpecifier:  # the resolver will name it
        return override
    if both.is_unsatisfiable():
        return str(request)
    return override if override[0].isdigit() and "*" not in override else str(both)


def _normal(text: str) -> str:
    try:
        return normal_pip_requirement(text)
    except ValueError:  # in a list that a later layer has removed
        return ""


def _listed(layer: Layer, key: str) -> Collection[str]:
    value = layer.get(key)
    return [item for item in value if isinstance(item, str)] if isinstance(value, list | dict) else ()
