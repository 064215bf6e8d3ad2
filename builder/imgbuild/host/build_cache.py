"""Whether Docker may delete the ccache, which lies in a cache mount of BuildKit's."""

from collections.abc import Sequence

from rich.filesize import decimal

from imgbuild.checks import Check
from imgbuild.engine.buildx import CollectionRule

_NAME = "ccache"
_WORTH_KEEPING = 10 * 10**9
_ROOM_FOR_A_BUILD = 100 << 30
_REMEDY = 'To keep it, set "builder": {"gc": {"enabled": false}} in daemon.json, or use --remote-ccache.'


def check_collection(rules: Sequence[CollectionRule], free_bytes: int | None) -> Check:
    if not (rules := [rule for rule in rules if rule.takes_cache_mounts]):
        return Check(_NAME, "pass", "Docker does not collect it")
    risks = []
    for rule in rules:
        when = f"once it has lain unused for {rule.unused_for}" if rule.unused_for else "at any age"
        if rule.least_free and free_bytes is not None and free_bytes < rule.least_free + _ROOM_FOR_A_BUILD:
            risks.append(f"{when} if less than {decimal(rule.least_free)} is free, and {decimal(free_bytes)} is")
        elif rule.most_used and rule.most_used < (_WORTH_KEEPING if rule.unused_for else _ROOM_FOR_A_BUILD):
            risks.append(f"{when} if it keeps more than {decimal(rule.most_used)}")
    if risks:
        # Docker's rules go from the mildest to the harshest.
        return Check(_NAME, "warn", f"Docker may delete it {risks[-1]}. The next rebuild is then cold. {_REMEDY}")
    return Check(_NAME, "pass", "Docker collects its build cache, but is far from the limits")
