"""Bisects with `git bisect`. It is given a history of empty commits, so it can search anything that has an order."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from imgbuild.errors import HostError
from imgbuild.reports.bisection import Verdict

T = TypeVar("T", bound=Hashable)


def first_bad(
    history: Mapping[T, Sequence[T]],
    test: Callable[[T], Verdict],
    on_narrowed: Callable[[list[T]], None] = lambda _: None,
) -> list[T]:
    """The first bad entry, or all that may be it, if some could not be tested.

    `history` has each entry's parents, and parents come first. Its last entry is bad, and a parent outside it is good.
    """
    with tempfile.TemporaryDirectory(prefix="imgbuild-") as folder:
        git = _Git(folder)
        root, *commits = git.make_history(history)
        entries = dict(zip(commits, history, strict=True))
        skipped: set[str] = set()
        git("bisect", "start", "--no-checkout", commits[-1], root)
        while True:
            left = git("rev-list", "--reverse", "--topo-order", "refs/bisect/bad", "--not", "--glob=refs/bisect/good-*")
            on_narrowed(suspects := [entries[commit] for commit in left])
            if skipped.issuperset(left[:-1]):
                return suspects
            [chosen] = git("rev-parse", "BISECT_HEAD")
            if (verdict := test(entries[chosen])) == "skip":
                skipped.add(chosen)
            git("bisect", verdict, chosen)


def first_bad_length(count: int, test: Callable[[int], Verdict]) -> list[int]:
    """For the starts of a list, of which the empty one is good and the whole is bad."""
    return first_bad({length: [length - 1] for length in range(1, count + 1)}, test)


class _Git:
    _ONLY_SKIPPED_LEFT = 2  # an exit code

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self("init", "--bare", "--quiet", "--initial-branch=history")

    def __call__(self, *arguments: str, text: str = "") -> list[str]:
        """The words that it prints. The user's own settings do not reach it."""
        variables = {"PATH": os.environ.get("PATH", ""), "GIT_DIR": self._folder, "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(
            ["git", *arguments], cwd=self._folder, env=variables, input=text, capture_output=True, text=True
        )
        if done.returncode not in (0, self._ONLY_SKIPPED_LEFT):
            raise HostError(f"git {arguments[0]} failed: {done.stderr.strip()}")
        return done.stdout.split()

    def make_history(self, history: Mapping[T, Sequence[T]]) -> list[str]:
        """A commit for all that is good, and then one for each entry."""
        marks = {entry: number for number, entry in enumerate(history, 2)}
        parents_of = [[], *(sorted({marks.get(one, 1) for one in parents} or {1}) for parents in history.values())]
        script = "".join(
            f"commit refs/heads/history\nmark :{mark}\ncommitter imgbuild <> {mark} +0000\ndata 0\n"
            + "".join(f"{'merge' if position else 'from'} :{parent}\n" for position, parent in enumerate(parents))
            for mark, parents in enumerate(parents_of, 1)
        )
        self("fast-import", "--quiet", f"--export-marks={(file := Path(self._folder, 'marks'))}", text=script)
        commits = dict(line.split() for line in file.read_text().splitlines())
        return [commits[f":{mark}"] for mark in range(1, len(parents_of) + 1)]
