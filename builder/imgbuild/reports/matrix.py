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
    artefacts: list[Decision]
    assembly: Decision
    kernels: dict[str, KernelCount] = {}  # by component


class RenderReport(Report):
    dockerfile: str
    locked: bool


class LockReport(Report):
    lock: str
    stacks: dict[str, dict[str, Any]] = {}  # the sections, as in the lock
