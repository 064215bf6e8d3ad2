"""A run's plan, and what its jobs have reported so far."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from imgbuild.errors import UsageError
from imgbuild.release.changes import Change
from imgbuild.release.records import Record

PLAN_FILE = "plan.json"
LOCK_FILE = "imgbuild.lock"

# Each artefact needs only those of earlier stages.
ARTEFACT_STAGES = ("toolchains", "tools", "components")
# The steps of a cell's job in each later stage. A step keeps its --json output as ID.STEP.json.
CELL_STAGES = {"images": ("build", "push"), "smoke": ("pull", "smoke", "record"), "promote": ("promote",)}


class Job(BaseModel):
    id: str
    stack: str
    toolchain: str
    arch: str
    needs: list[str] = []  # the artefact jobs that must succeed first


class ArtefactJob(Job):
    artefact: str
    stage: str


class CellJob(Job):
    gpu_runner: str = ""
    error: str = ""  # why it could not be planned
    artefacts: int = 0  # how many its image is made of
    last_good: str | None = None  # what its channel's tag named when the run began
    last_size: int | None = None
    changes: list[Change] = []  # since then


class RunPlan(Record):
    channel: str
    artefacts: list[ArtefactJob]  # those that the store lacks
    cells: list[CellJob]
    left_out: list[str]  # stacks


@dataclass
class Run:
    folder: Path

    @cached_property
    def plan(self) -> RunPlan:
        path = self.folder / PLAN_FILE
        if not path.is_file():
            raise UsageError("holds no plan", place=str(self.folder), remedy="Run `imgbuild ci plan` first.")
        return RunPlan.parse(path.read_bytes(), place=str(path))

    def report(self, job_id: str, step: str) -> dict[str, Any]:
        """Empty for a step that did not run to its end."""
        try:
            return dict(json.loads((self.folder / f"{job_id}.{step}.json").read_bytes()))
        except (FileNotFoundError, ValueError):
            return {}

    def failure(self, job: Job, *, before: str | None = None) -> str | None:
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
            if not (report := self.report(job_id, step)):
                return f"{job_id}: `{step}` left no report. Its job was cancelled, ran out of time or did not start."
            if "error" in report:
                failed = [
                    f"{one['name']}: {one['detail']}" for one in report.get("checks", ()) if one["status"] == "fail"
                ]
                return "\n".join([report["error"]["message"], *failed])
        return None

    def jobs(self, stage: str) -> list[dict[str, str]]:
        """Those of a stage that nothing has failed for, as a CI system's job matrix."""
        waiting = (
            self.plan.cells if stage in CELL_STAGES else [one for one in self.plan.artefacts if one.stage == stage]
        )
        ready = [job for job in waiting if not self.failure(job, before=stage)]
        shown = {"id", "stack", "toolchain", "arch", "artefact", "gpu_runner"}
        return [job.model_dump(include=shown) | {"image": self.pushed_image(job)} for job in ready]

    def pushed_image(self, job: Job) -> str:
        """By digest. Empty until it is pushed."""
        pushed = self.report(job.id, "push")
        return f"{pushed['image'].rpartition(':')[0]}@{pushed['digest']}" if "digest" in pushed else ""
