"""Builds and tests one mix of the two sides, and remembers what came of it."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter

from imgbuild.audit.image import audit_image
from imgbuild.bisection import faults
from imgbuild.bisection.faults import Fault
from imgbuild.bisection.mixing import Mix, Mixer
from imgbuild.checks import Check, failures
from imgbuild.digests import digest
from imgbuild.engine.artefacts import local_reference
from imgbuild.errors import FailedError, UsageError
from imgbuild.files import new_log_folder, write_atomically
from imgbuild.pipeline.build import Build, BuildOptions
from imgbuild.pipeline.watcher import Watcher
from imgbuild.plan.plan import Plan
from imgbuild.reports.bisection import BisectReport, TrialResult, Verdict
from imgbuild.reports.build import BuildReport
from imgbuild.smoke.session import SmokeOptions, smoke_test
from imgbuild.waivers import AUDIT_CHECKS

IMAGE_VARIABLE = "IMGBUILD_IMAGE"

_CANNOT_TEST, _LAST_FAILURE = 125, 127  # exit codes, as for `git bisect run`


class UnconfirmedError(FailedError):
    """One of the two ends is not what the user has said."""


@dataclass(frozen=True)
class Test:
    """With neither a check nor a command, it is whatever fails on the bad side."""

    check: str | None = None
    command: tuple[str, ...] = ()
    on_host: bool = False
    smoke: SmokeOptions = field(default_factory=SmokeOptions)


@dataclass(frozen=True)
class Outcome:
    faults: tuple[Fault, ...] = ()
    untested: str = ""  # why the test could not say


_Journal = TypeAdapter(dict[str, Outcome])


@dataclass
class Trials:
    mixer: Mixer
    test: Test
    journal: Path
    report: BisectReport
    watching: Callable[[], AbstractContextManager[Watcher]]
    target: Fault | None = None  # how the bad side fails

    def confirm_bad(self, mix: Mix) -> Fault:
        outcome, is_remembered = self._outcome(mix)
        stage = "command" if self.test.command else None
        found = [one for one in outcome.faults if stage in (None, one.stage) and self.test.check in (None, one.name)]
        if not found:
            cause = (
                f"cannot be tested: {_reason(outcome)}" if outcome.faults or outcome.untested else "does not fail here"
            )
            remedy = "Name the test with --check or a command. Some checks need a GPU, and apt packages are not locked."
            raise UnconfirmedError(f"the bad side {cause}", remedy=remedy)
        self.target = found[0]
        self._record("the bad side", "bad", outcome, is_remembered)
        return found[0]

    def judge(self, mix: Mix, title: str) -> Verdict:
        assert self.target
        self.mixer.workspace.listener.note(f"trying {title}")
        outcome, is_remembered = self._outcome(mix)
        # A check that the user has named is the test, whatever makes it fail.
        is_bad = any(one.is_like(self.target) or one.name == self.test.check for one in outcome.faults)
        verdict: Verdict = "bad" if is_bad else "skip" if outcome.faults or outcome.untested else "good"
        self._record(title, verdict, outcome, is_remembered)
        return verdict

    @cached_property
    def _outcomes(self) -> dict[str, Outcome]:
        with suppress(OSError, ValueError):
            return _Journal.validate_json(self.journal.read_bytes())
        return {}

    def _record(self, title: str, verdict: Verdict, outcome: Outcome, is_remembered: bool) -> None:
        log = outcome.faults[0].log if outcome.faults else None
        self.report.trials.append(TrialResult(title, verdict, _reason(outcome), log, is_remembered))
        self.mixer.workspace.listener.note(": ".join(filter(None, [title, verdict, _reason(outcome)])))

    def _outcome(self, mix: Mix) -> tuple[Outcome, bool]:
        """Also whether it was known. An error of the host's ends the search, and is never kept as an outcome."""
        try:
            plan = self.mixer.workspace.plan_of(self.mixer.resolve(mix))
        except (FailedError, UsageError) as error:
            return Outcome(untested=" ".join(error.cause.split())), False
        is_of_one_build = self.target and self.target.stage == "build" and self.target.name in plan.artefacts
        goal = plan.artefacts[self.target.name] if self.target and is_of_one_build else plan.image
        # A manifest holds the whole lock, so two mixes that make the same image may still differ in that.
        key = digest({name: value for name, value in goal.inputs.items() if name != "manifest"})
        if is_remembered := key in self._outcomes:
            return self._outcomes[key], is_remembered
        self._outcomes[key] = self._build(plan, goal.name) or (Outcome() if is_of_one_build else self._try(plan))
        write_atomically(self.journal, _Journal.dump_json(self._outcomes).decode())
        return self._outcomes[key], is_remembered

    def _build(self, plan: Plan, goal: str) -> Outcome | None:
        cell = plan.resolution.cell
        built = BuildReport(stack=cell.name, toolchain=cell.toolchain_name, archs=cell.archs)
        try:
            with self.watching() as watcher:
                Build(self.mixer.workspace, cell, BuildOptions(only=(goal,)), watcher, built).make(plan)
        except FailedError as error:
            failed = [(one.name, Path(one.log)) for one in built.artefacts if one.status == "failed" and one.log]
            if not failed:
                raise
            return Outcome(tuple(faults.of_build(name, log, error.cause) for name, log in failed))
        finally:
            self.report.builds += any(one.action == "build" for one in built.artefacts)
            self.report.ccache_hits += sum(one.ccache.hits for one in built.artefacts if one.ccache)
            self.report.ccache_misses += sum(one.ccache.misses for one in built.artefacts if one.ccache)
        return None

    def _try(self, plan: Plan) -> Outcome:
        workspace, logs = self.mixer.workspace, new_log_folder("bisect")
        image, name = (
            local_reference(plan.image.name, plan.image.key),
            self.target.name if self.target else self.test.check,
        )
        if self.test.command:
            return self._run_command(image, logs / "command.log")
        if name is None or name in AUDIT_CHECKS:
            outcome = self._of_checks("audit", audit_image(workspace.engine, image).checks, name, logs)
            if name or outcome.faults:
                return outcome
        options = replace(self.test.smoke, checks=(name,) if name else ())
        return self._of_checks(
            "smoke", smoke_test(workspace.engine, workspace.site, image, options, logs).checks, name, logs
        )

    def _run_command(self, image: str, log: Path) -> Outcome:
        inside = [sys.executable, "-P", "-m", "imgbuild", "run", image, "--here", "--"]
        command = [*(() if self.test.on_host else inside), *self.test.command]
        with log.open("w") as printed:
            variables = os.environ | {IMAGE_VARIABLE: image}
            code = subprocess.call(command, env=variables, stdin=subprocess.DEVNULL, stdout=printed, stderr=printed)
        self.mixer.workspace.engine.version()  # a lost engine is no verdict
        if not 0 <= code <= _LAST_FAILURE:
            remedy = f"To count a crash as bad, write sh -c 'CMD || exit 1'. Log: {log}"
            raise FailedError(f"the command ended with exit code {code}, which stops a search", remedy=remedy)
        if code == _CANNOT_TEST:
            return Outcome(untested=f"exit code {code}. Log: {log}")
        return Outcome((faults.of_command(code, log),) if code else ())

    def _of_checks(self, stage: faults.Stage, checks: Sequence[Check], name: str | None, logs: Path) -> Outcome:
        checks, online = [check for check in checks if name in (None, check.name)], self.test.smoke.online
        if name and all(check.status == "not-run" for check in checks):
            return Outcome(untested=f"{name} did not run: {checks[0].detail if checks else 'there is no such check'}")
        found = (
            faults.of_check(stage, one, logs / f"{stage}-{one.name}.log", online=online) for one in failures(checks)
        )
        return Outcome(tuple(found))


def _reason(outcome: Outcome) -> str:
    return outcome.untested or "; ".join(f"{fault} fails: {fault.text}" for fault in outcome.faults)
