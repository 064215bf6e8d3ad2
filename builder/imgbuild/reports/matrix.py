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


class RenderReport(Report):
    dockerfile: str
    locked: bool


class LockReport(Report):
    lock: str
    stacks: dict[str, dict[str, Any]] = {}  # the sections, as in the lock
