"""GPU architectures, as people write them."""

import re
from collections.abc import Iterable

from imgbuild.errors import UsageError, unknown

KNOWN_ARCHS = (
    *("gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"),
    *("gfx1030", "gfx1100", "gfx1101", "gfx1102", "gfx1103"),
    *("gfx1150", "gfx1151", "gfx1152", "gfx1153", "gfx1200", "gfx1201", "gfx1250"),
)

_PRODUCTS = {
    "gfx908": ("mi100",),
    "gfx90a": ("mi210", "mi250", "mi250x"),
    "gfx942": ("mi300", "mi300a", "mi300x", "mi308x", "mi325", "mi325x"),
    "gfx950": ("mi350", "mi350x", "mi355", "mi355x"),
}
_ARCH_BY_NAME = {arch: arch for arch in KNOWN_ARCHS} | {
    product: arch for arch, products in _PRODUCTS.items() for product in products
}
_TARGET_FEATURES = re.compile(r"(:(sramecc|xnack)[+-])+$")


def parse_archs(lists: Iterable[str], *, place: str = "--arch") -> tuple[str, ...]:
    """The sorted archs that some `;` or `,` separated lists name. Target features are dropped."""
    archs = set()
    for written in re.findall(r"[^;,\s]+", ",".join(lists)):
        name = _TARGET_FEATURES.sub("", written.lower())
        if name not in _ARCH_BY_NAME:
            raise unknown("arch", name, _ARCH_BY_NAME, place=place)
        archs.add(_ARCH_BY_NAME[name])
    if not archs:
        raise UsageError("no arch is named", place=place, remedy="Name at least one, such as gfx950.")
    return tuple(sorted(archs))
