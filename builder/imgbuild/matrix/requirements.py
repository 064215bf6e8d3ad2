"""Python requirements, as they apply in an image."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from imgbuild.matrix.cell import ANY_VERSION

_PLATFORM = {
    **{"os_name": "posix", "sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"},
    **{"implementation_name": "cpython", "platform_python_implementation": "CPython"},
}


def specifier(pin: str) -> str:
    """A pin as the range that a resolver takes: `1.2` is `==1.2`, and `any` is no limit."""
    return "" if pin == ANY_VERSION else pin if pin[0] in "<>=!~" else f"=={pin}"


@cache
def parsed(text: str) -> Requirement:
    """The result is shared, so it must not be changed."""
    return Requirement(text)


def name_of(requirement: str) -> str:
    return canonicalize_name(parsed(requirement).name)


def applies(requirement: str, python: str, extra: str = "") -> bool:
    if marker := parsed(requirement).marker:
        versions = {"python_version": ".".join(python.split(".")[:2]), "python_full_version": python}
        with suppress(ValueError):  # a comparison that means nothing, which the resolver will name
            return marker.evaluate({**_PLATFORM, **versions, "extra": extra})
    return True


def of_extra(requirements: Iterable[str], python: str, extra: str) -> tuple[str, ...]:
    """Those that apply once the extra is asked for, without their markers."""
    found = [Requirement(text) for text in requirements if applies(text, python, extra)]
    for requirement in found:
        requirement.marker = None
    return tuple(sorted(set(map(str, found))))
