"""A whole bisection: both ends, then the change, then the commit."""

import os
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from imgbuild.bisection.mixing import Mix, Mixer, version_of_entry
from imgbuild.bisection.search import first_bad, first_bad_length
from imgbuild.bisection.sides import Side, read_sides
from imgbuild.bisection.trials import Test, Trials, UnconfirmedError
from imgbuild.digests import digest, file_sha256
from imgbuild.errors import UsageError, require_known
from imgbuild.files import cache_dir
from imgbuild.lock.format import section_as_json
from imgbuild.lock.slots import BASE_SLOT, Slot
from imgbuild.matrix.loose_ends import IMPORT_CHECKS
from imgbuild.matrix.selection import Choice
from imgbuild.pipeline.watcher import Watcher
from imgbuild.release.changes import commit_link, compare_link
from imgbuild.reports.bisection import BisectReport, Suspect, Verdict
from imgbuild.sources.clone import cloned
from imgbuild.sources.git import GitEntry
from imgbuild.waivers import AUDIT_CHECKS, SMOKE_CHECKS
from imgbuild.workspace import Workspace


def bisect(
    workspace: Workspace,
    names: tuple[str, str],
    limits: Choice,
    test: Test,
    watching: Callable[[], AbstractContextManager[Watcher]],
    keep: Callable[[BisectReport], object],
) -> BisectReport:
    """`keep` gets the report at the start, so that an interrupted search has its document."""
    started = time.monotonic()
    choice, good, bad = read_sides(workspace, *names, limits)
    mixer, cell = Mixer(workspace, choice, good, bad), workspace.cell(choice)
    checks = {*AUDIT_CHECKS, *SMOKE_CHECKS, "versions", *IMPORT_CHECKS, *cell.probes}
    require_known("check", filter(None, [test.check]), checks, place="--check")
    if not mixer.suspects:
        raise UsageError(f"the two sides lock the same versions of all that both hold for {', '.join(cell.archs)}")
    keep(
        report := BisectReport(stack=cell.name, toolchain=cell.toolchain_name, archs=cell.archs, changes=mixer.suspects)
    )
    scripts = [file_sha256(Path(word)) for word in test.command if os.access(word, os.R_OK) and Path(word).is_file()]
    subject = [section_as_json(good.entries), section_as_json(bad.entries), repr(test), scripts, socket.gethostname()]
    journal = cache_dir() / "bisections" / f"{digest(subject)}.json"
    try:
        _Search(mixer, Trials(mixer, test, journal, report, watching), report).run()
    except UnconfirmedError:
        journal.unlink(missing_ok=True)
        raise
    finally:
        report.seconds = round(time.monotonic() - started, 2)
    journal.unlink(missing_ok=True)  # it is only for going on, and the next search may have another script or host
    return report


@dataclass
class _Search:
    mixer: Mixer
    trials: Trials
    report: BisectReport

    def run(self) -> None:
        self._confirm_ends()
        needed = self._find_changes(self.mixer.suspects)
        # A change may have brought the real culprit along, as a package that it requires.
        while (
            (along := self.mixer.brought_by(needed))
            and not {*needed} & {*self.mixer.brought_by(along)}
            and self._judge(along) == "bad"
        ):
            needed = self._find_changes(along)
        blamed = next((one for one in needed if self._commits_of(one)), needed[0])
        report, others = self.report, [one for one in needed if one != blamed]
        report.kind, report.component, report.old, report.new = blamed.kind, blamed.name, blamed.old, blamed.new
        report.together_with, report.pin = others, self._pin_against(blamed)
        if (ends := self._commits_of(blamed)) and not report.or_else:
            self._find_commit(blamed, others, *ends)

    def _confirm_ends(self) -> None:
        self.mixer.workspace.listener.note("trying the bad side")
        fault = self.trials.confirm_bad(Mix(frozenset(self.mixer.suspects)))
        self.report.test, self.report.finding, self.report.unknown = str(fault), fault.finding, fault.unknown
        if (verdict := self.trials.judge(Mix(), "the good side")) != "good":
            cause = (
                "fails in the same way" if verdict == "bad" else f"cannot be tested: {self.report.trials[-1].reason}"
            )
            remedy = "Both are built with today's matrix. The cause may be a patch, a source folder, apt or the host."
            raise UnconfirmedError(f"the good side {cause}", remedy=remedy)

    def _find_changes(self, rest: list[Suspect]) -> list[Suspect]:
        """Those that fail together. Each round finds the last one that is needed, among those before the one before."""
        needed: list[Suspect] = []
        while rest:
            *doubtful, length = first_bad_length(len(rest), lambda count: self._judge([*rest[:count], *needed]))  # noqa: B023
            needed.append(rest[length - 1])
            self.report.or_else = [rest[one - 1] for one in doubtful]
            rest = rest[: length - 1]
            if doubtful or not rest or self._judge(needed) == "bad":
                break
        return needed

    def _judge(self, applied: Sequence[Suspect]) -> Verdict:
        names = ", ".join(map(str, applied)) if len(applied) < 4 else f"{len(applied)} of the changes"
        return self.trials.judge(Mix(frozenset(applied)), f"the good side with {'only ' * (len(applied) == 1)}{names}")

    def _commits_of(self, suspect: Suspect) -> tuple[GitEntry, GitEntry] | None:
        old, new = (side.entries.get(Slot(suspect.name)) for side in (self.mixer.good, self.mixer.bad))
        is_moved = suspect.kind == "component" and suspect.old != suspect.new
        return (old, new) if is_moved and isinstance(old, GitEntry) and isinstance(new, GitEntry) else None

    def _find_commit(self, blamed: Suspect, others: Sequence[Suspect], old: GitEntry, new: GitEntry) -> None:
        report, workspace = self.report, self.mixer.workspace
        report.link = compare_link(new.repository, old.commit, new.commit)
        if old.repository != new.repository:
            workspace.listener.warn(f"{blamed} has moved to another repository, so its commits are not searched")
            return
        with cloned(new.repository, workspace.site) as clone:
            history = clone.commits_between(*(clone.commit_of(one.commit, place=blamed.name) for one in (old, new)))
            forks = clone.git("merge-base", "--all", old.commit, new.commit).stdout.split()

        def judge(commit: str) -> Verdict:
            return self.trials.judge(Mix(frozenset(others), {blamed.name: commit}), f"{blamed} at {commit[:9]}")

        if self.mixer.has_other_changes(blamed.name) and judge(old.commit) == "bad":
            report.new, report.link, report.pin = report.old, None, None
            return
        # Where the good commit is on a side branch, the fault may be older than the fork, and mended only there.
        at_forks = [judge(fork) for fork in forks if fork != old.commit] if history else ["bad"]
        if "bad" in at_forks:
            workspace.listener.warn(f"no commit has broken {blamed}: the good one has a fix that the bad one lacks")
            return
        if "skip" in at_forks:
            workspace.listener.warn(f"where the two commits of {blamed} part cannot be tested, and is taken as good")
        left = first_bad(history, judge, lambda commits: setattr(report, "range", commits))
        last_good = next((one for commit in left for one in history[commit] if one not in left), old.commit)
        report.pin = f"pins: {{{blamed.name}: {last_good}}}"
        report.link = compare_link(new.repository, last_good, left[-1])
        if len(left) == 1:
            with cloned(new.repository, workspace.site) as clone:
                report.commit, report.subject = left[0], clone.subject_of(left[0])
            report.link = commit_link(new.repository, left[0])

    def _pin_against(self, blamed: Suspect) -> str | None:
        cell, good = self.mixer.workspace.cell(self.mixer.choice), self.mixer.good
        if blamed.kind == "toolchain":
            return _pin_of_toolchain(good, self.mixer.bad)
        if blamed.of:
            limit = f"requires: [{blamed.name}=={blamed.old}]" if blamed.old else f"leave_out: [{blamed.name}]"
            return f"components: {{{blamed.of}: {{build: {{{limit}}}}}}}"
        if blamed.old is None:
            return f"leave_out: [{blamed.name}]"
        name = next((one for one in cell.components if blamed.name in (one, cell.distribution(one))), None)
        if blamed.old == blamed.new:  # only an input or a cherry-pick of it has moved
            return None
        return f"pins: {{{name}: {blamed.old}}}" if name else f"pip: [{blamed.name}=={blamed.old}]"


def _pin_of_toolchain(good: Side, bad: Side) -> str | None:
    if good.toolchain != bad.toolchain:
        return f"toolchains: [{good.toolchain}]"
    pins = {
        slot.pin: version
        for slot, entry in good.entries.items()
        if slot.owner in (BASE_SLOT.owner, "toolchain")
        and (version := version_of_entry(entry)) != version_of_entry(bad.entries.get(slot))
    }
    listed = ", ".join(f'{name}: "{pin}"' for name, pin in pins.items())
    return f"pins: {{{listed}}}" if pins else None
