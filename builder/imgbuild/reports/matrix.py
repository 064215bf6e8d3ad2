"""The documents of the commands that read a matrix and build nothing."""

from dataclasses import dataclass
from typing import Any, Literal

from imgbuild.reports.base import Report

Action = Literal["build", "reuse", "pull", "unknown"]


@dataclass
class Decision:
    name: str
    key: str
    action: Action
    reason: str


@dataclass(frozen=True)
class LastBuild:
    seconds: float
    day: str
    ccache_hits: int
    ccache_misses: int


@dataclass
class PlannedArtefact(Decision):
    last_build: LastBuild | None = None  # on this machine, under any key


@dataclass(frozen=True)
class KernelCount:
    choice: str
    sources: int
    of: int
    counted_in: str  # a version of the component, which may not be the pinned one


class CellReport(Report):
    stack: str
    toolchain: str
    archs: tuple[str, ...]

    @property
    def title(self) -> str:
        return f"{self.stack} on {self.toolchain} for {', '.join(self.archs)}"


class PlanReport(CellReport):
    pins: dict[str, str]
    locked: bool
    artefacts: list[PlannedArtefact]
    assembly: PlannedArtefact
    kernels: dict[str, KernelCount] = {}  # by component


class InitReport(Report):
    matrix: str
    stack: str
    extends: str


@dataclass(frozen=True)
class Setting:
    kind: Literal["stack", "toolchain", "pin", "patch", "package", "variable", "check"]
    name: str
    value: str
    place: str  # FILE:LINE, or the flag that set it


class ShowReport(CellReport):
    settings: list[Setting]


class RenderReport(Report):
    dockerfile: str
    locked: bool


class LockReport(Report):
    lock: str
    stacks: dict[str, dict[str, Any]] = {}  # the sections, as in the lock
