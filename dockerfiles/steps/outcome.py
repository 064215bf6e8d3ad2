"""What the calls of dispatch.py have done, read once the build has ended."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from calls import Call, idle_record, read


def _folders(state: Path) -> Iterator[tuple[dict[str, Any], list[tuple[str, str]]]]:
    """Each folder's plan, and the sources that the build has asked for, with their flags."""
    for file in sorted(state.glob("*.plan")):
        plan, done = read(file), file.with_suffix(".done")
        calls = [json.loads(line) for line in done.read_text().splitlines()] if done.exists() else []
        yield plan, [*calls, *_idle_calls(plan, state)]


def _idle_calls(plan: dict[str, Any], state: Path) -> Iterator[tuple[str, str]]:
    for name in {*plan["sources"]} - plan["jobs"].keys():
        record = idle_record(Path(plan["folder"], name + plan["suffix"]), state)
        for folder, *command in (one.split("\0") for one in os.fsdecode(record.read_bytes()).split("\0END\0")[:-1]):
            yield name, call.flags if (call := Call.parse(command, Path(folder))) else "of another kind"


def misfit(state: Path) -> str | None:
    """How the build differs from what batches assume. Its objects then lack code, or have it with the wrong flags."""
    for plan, done in _folders(state):
        batched = set(plan["batched"])
        calls = [(name, flags) for name, flags in done if name in batched]
        if calls and (lacking := batched - {name for name, _ in calls}):
            return f"the build does not compile {plan['folder']}/{min(lacking)}, though it compiles its siblings"
        if len({flags for _, flags in calls}) > 1:
            return f"the build does not compile the sources in {plan['folder']} with the same flags"
    return None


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
    return bool(folders) and all(plan["jobs"].keys() <= {name for name, _ in done} for plan, done in folders)


def has_compile_error(state: Path) -> bool:
    return (state / "compile-error").exists()
