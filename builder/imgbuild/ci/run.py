"""A run's plan, and what its jobs have reported so far."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from imgbuild.checks import failures
from imgbuild.errors import UsageError
from imgbuild.references import split_tag
from imgbuild.reports.base import Report
from imgbuild.reports.ci import CellJob, CiJob, ReadyJob, RunPlan, StepOutcome
from imgbuild.reports.releases import PushReport

R = TypeVar("R", bound=Report)

PLAN_FILE = "plan.json"
LOCK_FILE = "imgbuild.lock"

# Each artefact needs only those of earlier stages.
ARTEFACT_STAGES = ("toolchains", "tools", "shares", "components")
# The steps of a cell's job in each later stage. A step keeps its --json output as ID.STEP.json.
CELL_STAGES = {"images": ("build", "push"), "smoke": ("pull", "smoke", "record"), "promote": ("promote",)}
BISECT_STAGE = "bisect"  # for the cells that have failed


@dataclass
class Run:
    folder: Path

    @cached_property
    def plan(self) -> RunPlan:
        path = self.folder / PLAN_FILE
        if not path.is_file():
            raise UsageError("holds no plan", place=str(self.folder), remedy="Run `imgbuild ci plan` first.")
        return RunPlan.parse(path.read_bytes(), place=str(path))

    def report(self, job_id: str, step: str, model: type[R]) -> R | None:
        """None for a step that did not get far enough to print such a document."""
        try:
            found = model.parse((path := self.folder / f"{job_id}.{step}.json").read_bytes(), place=str(path))
        except (FileNotFoundError, UsageError):
            return None
        return found if "schema_version" in found.model_fields_set else None

    def failure(self, job: CiJob, *, before: str | None = None) -> str | None:
        """The first thing that went wrong on a job's way to a stage, or to its end."""
        steps = [(needed, "build") for needed in job.needs]
        if isinstance(job, CellJob):
            if job.error:
                return job.error
            for stage, names in CELL_STAGES.items():
                if stage == before:
                    break
                steps += [(job.id, name) for name in names]
        for job_id, step in steps:
            if not (report := self.report(job_id, step, StepOutcome)):
                return f"{job_id}: `{step}` left no report. Its job was cancelled, ran out of time or did not start."
            if report.error:
                return "\n".join(
                    [report.error.message, *(f"{one.name}: {one.detail}" for one in failures(report.checks))]
                )
        return None

    def jobs(self, stage: str) -> list[ReadyJob]:
        """Those of a stage that nothing has failed for."""
        if stage == BISECT_STAGE:
            return [self._bisection(cell) for cell in self.plan.cells if self._can_bisect(cell)]
        waiting = (
            self.plan.cells if stage in CELL_STAGES else [one for one in self.plan.artefacts if one.stage == stage]
        )
        ready = [job for job in waiting if not self.failure(job, before=stage)]
        return [ReadyJob(**dict(job), image=self.pushed_image(job)) for job in ready]

    def _can_bisect(self, cell: CellJob) -> bool:
        has_moved = any(change.kind in ("commit", "digest", "package") for change in cell.changes)
        return has_moved and bool(cell.last_good and self.failure(cell, before="promote"))

    def _bisection(self, cell: CellJob) -> ReadyJob:
        """It takes a GPU only if the cell got as far as its smoke tests."""
        runner = "" if self.failure(cell, before="smoke") else cell.gpu_runner
        return ReadyJob(**dict(cell) | {"gpu_runner": runner}, image=cell.last_good or "")

    def pushed_image(self, job: CiJob) -> str:
        """Its reference by digest. Empty until it is pushed."""
        pushed = self.report(job.id, "push", PushReport)
        return f"{split_tag(pushed.image)[0]}@{pushed.digest}" if pushed else ""
