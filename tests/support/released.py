"""What each release left with its users. Later releases must read it whole, so nothing in tests/released is edited."""

import json

from support.cli import REPOSITORY

SAMPLES = REPOSITORY / "tests/released/1"
TOUR = SAMPLES / "tour"

# Programs pick the entries of these lists by name, and a release may add to them.
_NAMED_LISTS = {"artefacts", "checks", "images", "stacks"}


def sample(name):
    return json.loads((TOUR / name).read_text())


def lost(released, today, *, values=True, path=""):
    """The paths of what a released document holds and today's lacks. Without `values`, only the types are compared."""
    if isinstance(released, list) and isinstance(today, list):
        released, today = (_by_name_or_position(entries, path.rpartition("/")[2]) for entries in (released, today))
        if not values:  # a list's length is one of its values
            released = {key: entry for key, entry in released.items() if isinstance(key, str) or key in today}
    if not (isinstance(released, dict) and isinstance(today, dict)):
        return [] if (released == today if values else _json_type(released) is _json_type(today)) else [path]
    return [
        missing
        for key, entry in released.items()
        for missing in (
            lost(entry, today[key], values=values, path=f"{path}/{key}") if key in today else [f"{path}/{key}"]
        )
    ]


def _by_name_or_position(entries, key):
    return {
        entry["name"] if key in _NAMED_LISTS and "name" in entry else position: entry
        for position, entry in enumerate(entries)
    }


def _json_type(value):
    return float if type(value) is int else type(value)
