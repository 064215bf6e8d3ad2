"""The documents of a CI run."""

from typing import Literal

from pydantic import Field

from imgbuild.checks import Check
from imgbuild.reports.base import Report, ReportModel
from imgbuild.reports.bisection import BisectReport
from imgbuild.reports.releases import Change


class InCell(ReportModel):
    id: str
    stack: str
    toolchain: str
    arch: str


class CiJob(InCell):
    needs: list[str] = []  # the artefact jobs that must succeed first


class ArtefactJob(CiJob):
    artefact: str
    stage: str
    shares: int | None = None  # the --shares that it is built with


class CellJob(CiJob):
    gpu_runner: str = ""
    error: str = ""  # why it could not be planned
    share_jobs: list[str] = []  # these only save time, so they are not among its needs
    artefacts: int = 0  # how many its image is made of
    last_good: str | None = None  # what its channel's tag named when the run began
    last_size: int | None = None
    changes: list[Change] = []  # since then


class RunPlan(Report):
    """Of `ci plan`, and the file plan.json."""

    channel: str
    artefacts: list[ArtefactJob]  # those that the store lacks
    cells: list[CellJob]
    left_out: list[str]  # stacks


class ReadyJob(InCell):
    """An entry of the job matrix that `ci jobs` prints."""

    artefact: str | None = Field(default=None, exclude_if=lambda artefact: artefact is None)
    shares: int | None = Field(default=None, exclude_if=lambda shares: shares is None)
    gpu_runner: str | None = Field(default=None, exclude_if=lambda runner: runner is None)
    image: str = ""  # by digest, once it is pushed. For a bisection, the last good one


class StepOutcome(Report):
    """What a run reads of the document of any step."""

    checks: list[Check] = []


class CellResult(InCell):
    status: Literal["pass", "fail", "not-run"]  # not-run where all passed that can run without its GPU
    failure: str | None
    image: str | None
    digest: str | None
    size: int | None
    seconds: float
    built: int  # artefacts that this run had to build
    reused: int
    ccache_hits: int
    ccache_misses: int
    checks: dict[str, int]  # how many have each status
    last_good: str | None
    changes: list[Change]
    bisection: BisectReport | None = None


class SummaryReport(Report):
    cells: list[CellResult]
    left_out: list[str]
