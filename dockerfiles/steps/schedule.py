"""Turns one folder's sources into jobs, and says which call and which share does each. Nothing here compiles."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

import batches

FURTHER_SOURCE = 1 / 9  # what a source adds to a batch, as a part of its time alone


class Job(NamedTuple):
    kind: Literal["batch", "sample", "alone"]
    sources: Sequence[str]
    seconds: float
    family: str = ""
    first_batch: Sequence[str] = ()  # of its family. Its last source is the sample


def family_of(name: str, settings: Mapping[str, Any]) -> str | None:
    found = re.match(settings["batches"]["family"], name) if settings["batches"] else None
    return found[0] if found else None


def stated_seconds(name: str, settings: Mapping[str, Any]) -> float | None:
    """The longest pattern that matches decides."""
    matching = [pattern for pattern in sorted(settings["seconds"]) if fnmatchcase(name, pattern)]
    return float(settings["seconds"][max(matching, key=len)]) if matching else None


def is_declared(name: str, settings: Mapping[str, Any]) -> bool:
    return bool(family_of(name, settings) or stated_seconds(name, settings))


def jobs_by_call(
    names: Iterable[str], settings: Mapping[str, Any], conditions_of: Callable[[str], str | None] = lambda _: ""
) -> dict[str, Job | None]:
    """For each source, what its compile does in its place. None is for an empty object.

    Build systems go by name, and all objects end in one library. So the first batched source takes the longest job.
    """
    names, families = sorted(names), defaultdict(list)
    for name in names:
        if (family := family_of(name, settings)) and (conditions := conditions_of(name)) is not None:
            # Those for another arch are a family apart, so that each arch has its sample.
            families[f"{family} under {conditions}" if conditions else family].append(name)
    ranked = sorted(pair for family, members in families.items() for pair in _ranked(family, members, settings))
    jobs = [job for _, job in ranked]
    batched = sorted({name for job in jobs for name in job.sources})
    alone = {name: Job("alone", [name], stated_seconds(name, settings) or 1) for name in names}
    return {**alone, **dict.fromkeys(batched), **dict(zip(batched, jobs, strict=False))}


def _ranked(family: str, members: list[str], settings: Mapping[str, Any]) -> list[tuple[tuple[Any, ...], Job]]:
    """Each job with its place in the order. The two that make the check lead the family, since the others await it."""
    found = [batch for batch in batches.split(members, settings["batches"]["size"]) if len(batch) > 1]
    if not found:
        return []
    each = stated_seconds(found[0][-1], settings) or 1
    jobs = [Job("batch", batch, each * (1 + (len(batch) - 1) * FURTHER_SOURCE), family, found[0]) for batch in found]
    # A batch's last source has the most code before it that could change its own.
    jobs.insert(1, Job("sample", found[0][-1:], each, family, found[0]))
    longest = max(job.seconds for job in jobs)
    return [((-(longest if at < 2 else job.seconds), family, at), job) for at, job in enumerate(jobs)]


def shares_by_call(jobs: Mapping[str, Job | None], count: int, folder: str) -> dict[str, int]:
    """Numbered from one. The longest job that is left goes to the share with the least work.

    Each folder starts at another share, so that folders with few sources do not all load the first.
    """
    start = int(hashlib.sha256(folder.encode()).hexdigest(), 16)
    loads, shares = {(start + step) % count + 1: 0.0 for step in range(count)}, {}
    for less_seconds, name in sorted((-job.seconds, name) for name, job in jobs.items() if job):
        shares[name] = min(loads, key=loads.__getitem__)
        loads[shares[name]] -= less_seconds
    return shares
