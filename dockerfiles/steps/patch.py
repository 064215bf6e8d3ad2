"""patch.py SERIES SOURCE: applies a component's patches in order.

One that does not match exactly is an error, unless it is optional.

patch.py --only-fetch PICKS SOURCE: fetches the commits of these cherry-picks, so that applying them needs no network.
"""

import codecs
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import log
from common import output_of
from fetch import fetch_commit, git_with_retries
from large_files import fetch_large_files

AUTHOR = ("-c", "user.name=imgbuild", "-c", "user.email=imgbuild@localhost")


def git(source: Path, *args: str | Path) -> str | None:
    """What went wrong, if anything."""
    # Inside another repository, `git apply` would skip every file.
    environment = {**os.environ, "GIT_CEILING_DIRECTORIES": str(source.absolute().parent)}
    done = subprocess.run(["git", *args], cwd=source, env=environment, capture_output=True, text=True, errors="replace")
    return ((done.stderr + done.stdout).strip() or f"git {args[0]} failed") if done.returncode else None


def edit(path: Path, find: str, replace: str, count: int) -> str | None:
    if not path.is_file():
        return "there is no such file"
    content = path.read_bytes()
    if (found := content.count(find.encode())) != count:
        return f"expected {count} of {find!r}, found {found}"
    path.write_bytes(content.replace(find.encode(), replace.encode()))
    return None


def apply_diff(source: Path, diff: Path) -> str | None:
    if not diff.is_file():
        return "there is no such file"
    # Behind a byte order mark, git would pass over the first file's header.
    content = diff.read_bytes().removeprefix(codecs.BOM_UTF8)
    with tempfile.NamedTemporaryFile() as copy:
        Path(copy.name).write_bytes(content)
        problem = git(source, "apply", copy.name)
    has_crlf = content.partition(b"\n")[0].endswith(b"\r")
    return problem and problem + (" The patch has Windows line ends; save it with LF." if has_crlf else "")


def fetch_pick(source: Path, ref: str, start: str | None) -> str:
    """Git would ask the server even for a commit that it has."""
    mark = f"refs/imgbuild/fetched/{start}-{ref}"
    if not git(source, "show-ref", "--verify", mark):
        return ref
    commit = fetch_commit(ref, source, depth=2)
    if start:
        fetch_commit(start, source)
    if commit == ref:
        git(source, "update-ref", mark, commit)
    return commit


def cherry_pick(source: Path, ref: str, start: str | None) -> str | None:
    """With a `start`, all the changes from there to the commit, as if they were one."""
    commit = fetch_pick(source, ref, start)
    if not start and ref.startswith("pr/"):  # it is not locked
        whole = ["--unshallow"] if (source / ".git/shallow").exists() else []
        git_with_retries("fetch", "--quiet", "--filter=blob:none", *whole, "origin", "HEAD", cwd=source)
        if not git(source, "merge-base", "--is-ancestor", commit, "FETCH_HEAD"):
            return "it has been merged, so only `imgbuild lock` can find where it starts"
        start = output_of("git", "merge-base", commit, "FETCH_HEAD", "HEAD", cwd=source).strip()
    if start:
        squash = ["git", *AUTHOR, "commit-tree", f"{commit}^{{tree}}", "-p", start, "-m", ref]
        commit = subprocess.run(squash, cwd=source, stdout=subprocess.PIPE, text=True).stdout.strip()
    problem = git(source, "add", "--update") or git(source, "cherry-pick", "--no-commit", commit)
    if not problem:
        fetch_large_files(source)
    return problem


def apply(patch: dict[str, Any], series: Path, source: Path, inputs: Path) -> tuple[str, str | None]:
    """The patch's name, and what went wrong."""
    if "edit" in patch:
        return patch["edit"], edit(
            source / patch["edit"], patch["find"], patch.get("replace", ""), patch.get("count", 1)
        )
    if "cherry_pick" in patch:
        return patch["cherry_pick"], cherry_pick(source, patch["cherry_pick"], patch.get("start"))
    if "input" in patch:
        return patch["input"], apply_diff(source, inputs / patch["input"])
    return patch["name"], apply_diff(source, series.parent / patch["file"])


def main() -> None:
    if sys.argv[1] == "--only-fetch":
        for pick in json.loads(sys.argv[2]):
            fetch_pick(Path(sys.argv[3]), pick["cherry_pick"], pick.get("start"))
        return
    series, source = map(Path, sys.argv[1:3])
    for patch in json.loads(series.read_text()):
        name, problem = apply(patch, series, source, source.parent / "inputs")
        if problem and not patch.get("optional"):
            log.fail(f"patch does not apply: {name}: {problem}")
        log.say(f"skipped an optional patch: {name}: {problem}" if problem else f"patched: {name}")


if __name__ == "__main__":
    main()
