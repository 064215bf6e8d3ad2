"""A stack's own request for a package beats an override or a `leave_out` that it only inherits."""

from collections.abc import Collection, Iterable, Mapping

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from imgbuild.matrix.cell import ANY_VERSION, Cell
from imgbuild.matrix.schema import Layer


def own_requests(cell: Cell, layers: Iterable[Layer]) -> dict[str, str]:
    """Each package that was asked for after the last word against it, with the pin. The oldest layer comes first."""
    from_index = {name: cell.distribution(name) for name, part in cell.components.items() if not part.is_built}
    asked: dict[str, str] = {}
    for layer in layers:
        asked |= dict(filter(None, map(_as_pin, _listed(layer, "pip"))))
        asked |= {from_index[name]: cell.pins[name] for name in _listed(layer, "pins") if name in from_index}
        for part in (layer, *filter(None, (layer.get("components") or {}).values())):
            for package in (*_listed(part, "leave_out"), *_listed(part, "overrides")):
                asked.pop(canonicalize_name(package), None)
    asked |= {from_index[name]: cell.pins[name] for name in cell.set_pins if name in from_index}
    # A later layer may have emptied the list.
    still_asked = {*from_index.values(), *(pin[0] for text in cell.stack.pip if (pin := _as_pin(text)))}
    return {package: pin for package, pin in asked.items() if package in still_asked}


def with_requests(overrides: Mapping[str, str], requests: Mapping[str, str]) -> dict[str, str]:
    """The request takes the override's place, so that it still settles what other packages ask for."""

    def winner(override: str, request: str) -> str:
        is_exact = override[0].isdigit() and "*" not in override
        limit = request if request[0] in "<>=!~" else f"=={request}"
        fits = request == ANY_VERSION or (is_exact and SpecifierSet(limit).contains(override, prereleases=True))
        return override if fits else request

    return {package: winner(pin, requests.get(package, ANY_VERSION)) for package, pin in overrides.items()}


def _as_pin(text: str) -> tuple[str, str] | None:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:  # in a layer whose list a later one has removed
        return None
    return canonicalize_name(requirement.name), str(requirement.specifier) or ANY_VERSION


def _listed(layer: Layer, key: str) -> Collection[str]:
    value = layer.get(key)
    return [item for item in value if isinstance(item, str)] if isinstance(value, list | dict) else ()
