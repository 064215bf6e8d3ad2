"""Compares an installed version with the one that was pinned."""

from packaging.version import InvalidVersion, Version

NO_TAG = "0.1.dev"  # how the version of a commit starts when no tag comes before it


def is_version(actual: str, pinned: str, *, prefix: bool) -> bool:
    """2.1.0 is 2.1, and 2.14.1+debian is 2.14.1. With `prefix`, 3.12.4 is also 3.12; 3.120 never is."""
    try:
        found, wanted = Version(actual), Version(pinned)
    except InvalidVersion:
        return actual == pinned or (prefix and actual.startswith((f"{pinned}.", f"{pinned}+")))
    if wanted in (found, Version(found.public)):
        return True
    return prefix and str(wanted) == wanted.base_version and found.release[: len(wanted.release)] == wanted.release


def as_version(text: str) -> str | None:
    """In its normal form, if it is one."""
    try:
        return str(Version(text))
    except InvalidVersion:
        return None
