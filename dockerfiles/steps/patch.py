"""patch.py SERIES SOURCE: applies a component's patches in order.

One that does not match exactly is an error, unless it is optional.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import log
from fetch import fetch_commit


def git(source: Path, *args: str | Path) -> str | None:
    """What went wrong, if anything."""
    done = subprocess.run(["git", *args], cwd=source, capture_output=True, text=True)
    return (done.stderr + done.stdout).strip() if done.returncode else None


def edit(path: Path, find: str, replace: str, count: int) -> str | None:
    if not path.is_file():
        return "there is no such file"
    content = path.read_bytes()
    if (found := content.count(find.encode())) != count:
        return f"expected {count} of {find!r}, found {found}"
    path.write_bytes(content.replace(find.encode(), replace.encode()))
    return None


def apply(patch: dict[str, Any], series: Path, source: Path, inputs: Path) -> tuple[str, str | None]:
    """The patch's name, and what went wrong."""
    if "edit" in patch:
        return patch["edit"], edit(
            source / patch["edit"], patch["find"], patch.get("replace", ""), patch.get("count", 1)
        )
    if "cherry_pick" in patch:
        commit = fetch_commit(patch["cherry_pick"], source, depth=2)
        return commit, git(source, "add", "--update") or git(source, "cherry-pick", "--no-commit", commit)
    if "input" in patch:
        return patch["input"], git(source, "apply", inputs / patch["input"])
    return patch["name"], git(source, "apply", series.parent / patch["file"])


def main() -> None:
    series, source = map(Path, sys.argv[1:3])
    for patch in json.loads(series.read_text()):
        name, problem = apply(patch, series, source, source.parent / "inputs")
        if problem and not patch.get("optional"):
            log.fail(f"patch does not apply: {name}: {problem}")
        log.say(f"skipped an optional patch: {name}: {problem}" if problem else f"patched: {name}")


if __name__ == "__main__":
    main()
