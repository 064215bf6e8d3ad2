"""Versions that are counted from a git tag."""

import re
from collections.abc import Callable

from packaging.version import VERSION_PATTERN, Version

# A tag such as gateway-v0.3.1 is usually another product's, so it counts only where there is no plain one.
_VERSION_TAGS = (("v[0-9]*", "[0-9]*"), ("*[0-9]*",))


def version_from_tags(commit: str, git: Callable[..., str], count_commits: Callable[[], int]) -> str:
    """From the nearest tag. `git` gives a command's output, which is empty if it fails."""
    for patterns in _VERSION_TAGS:
        described = git("describe", "--tags", "--long", *(f"--match={one}" for one in patterns), commit)
        if parts := re.fullmatch(r"(.+)-(\d+)-g\w+\n", described):
            return version_after_tag(parts[1], int(parts[2]), commit)
    return version_after_tag(None, count_commits(), commit)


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
