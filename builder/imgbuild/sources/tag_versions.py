"""Versions that are counted from a git tag."""

import re

from packaging.version import VERSION_PATTERN, Version


def version_after_tag(tag: str | None, distance: int, commit: str) -> str:
    """The version that setuptools-scm gives a commit: the next one, as a development release."""
    found = re.search(rf"(?P<found>{VERSION_PATTERN})$", tag or "", re.X | re.I)
    released = Version(found["found"]).public if found else "0.0"
    if found and distance == 0:
        return released
    following = re.sub(r"\.dev\d+$|\d+$", lambda end: "" if "dev" in end[0] else str(int(end[0]) + 1), released)
    return f"{following}.dev{distance}+g{commit[:9]}"


def is_counted_from_tag(version: str) -> bool:
    """Whether `version_after_tag` gave it to a commit that has no tag of its own."""
    return bool(re.search(r"\.dev\d+\+g[0-9a-f]+$", version))
