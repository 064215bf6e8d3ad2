"""What the calls of dispatch.py have done, read once the build has ended."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from calls import Call, idle_record, read
from kernels import NO_KERNEL


def _folders(state: Path) -> Iterator[tuple[dict[str, Any], list[tuple[str, str]]]]:
    """Each folder's plan, and the sources that the build has asked for, with their flags."""
    for file in sorted(state.glob("*.plan")):
        plan, record = read(file), file.with_suffix(".calls")
        calls = [json.loads(line) for line in record.read_text().splitlines()] if record.exists() else []
        yield plan, [*calls, *_idle_calls(plan, state)]


def _idle_calls(plan: dict[str, Any], state: Path) -> Iterator[tuple[str, str]]:
    for name in {*plan["sources"]} - plan["jobs"].keys():
        record = idle_record(Path(plan["folder"], name + plan["suffix"]), state)
        for folder, *command in (one.split("\0") for one in os.fsdecode(record.read_bytes()).split("\0END\0")[:-1]):
            yield name, call.flags if (call := Call.parse(command, Path(folder))) else "of another kind"


def _batched_calls(state: Path) -> Iterator[tuple[str, set[str], list[tuple[str, str]]]]:
    for plan, calls in _folders(state):
        batched = set(plan["batched"])
        yield plan["folder"], batched, [(name, flags) for name, flags in calls if name in batched]


def unlike_calls(state: Path) -> str | None:
    """One call cannot stand for another then."""
    for folder, _, calls in _batched_calls(state):
        if len({flags for _, flags in calls}) > 1:
            return f"the build does not compile the sources in {folder} with the same flags, into one folder"
        if len({name for name, _ in calls}) < len(calls):
            return f"the build compiles a source in {folder} twice"
    return None


def missing_call(state: Path) -> str | None:
    """Its object would have held the code of other sources."""
    for folder, batched, calls in _batched_calls(state):
        if calls and (lacking := batched - {name for name, _ in calls}):
            return f"the build does not compile {folder}/{min(lacking)}, though it compiles its siblings"
    return None


def unchecked(state: Path) -> str | None:
    """Sources for other archs rightly have no kernel. If none has one, this compiler's objects cannot be read."""
    is_blind = {read(file) for file in state.glob("*.objection")} == {NO_KERNEL}
    return "no batch has a kernel that could be checked" if is_blind and batches(state)["batches"] else None


def batches(state: Path) -> dict[str, Any]:
    made = [read(file) for file in state.glob("*.made")]
    return {
        "batches": sum(not reason for _, _, reason in made),
        "sources": sum(count for _, count, reason in made if not reason),
        "checked": sum(read(file) is None for file in state.glob("*.objection")),
        "one_by_one": dict(sorted((name, reason) for name, _, reason in made if reason)),
    }


def has_done_its_jobs(state: Path) -> bool:
    folders = list(_folders(state))
    return bool(folders) and all(plan["jobs"].keys() <= {name for name, _ in calls} for plan, calls in folders)


def has_compile_error(state: Path) -> bool:
    return (state / "compile-error").exists()
