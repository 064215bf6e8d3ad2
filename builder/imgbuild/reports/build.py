"""The documents of `build` and `prune`."""

from dataclasses import dataclass
from typing import Literal

from imgbuild.checks import Check
from imgbuild.reports.base import Report, SmokeCheck
from imgbuild.reports.matrix import CellReport, Decision


@dataclass(frozen=True)
class CcacheCounts:
    hits: int
    misses: int
    remote_errors: int


@dataclass
class ArtefactResult(Decision):
    seconds: float = 0.0
    status: Literal["not-run", "done", "failed"] = "not-run"
    ccache: CcacheCounts | None = None
    builder: str | None = None
    log: str | None = None


class BuildReport(CellReport):
    """It is filled in as the build goes, so that it also describes one that failed."""

    image: str | None = None  # set once it is tagged
    image_id: str | None = None
    size: int | None = None
    seconds: float = 0.0
    logs: str | None = None
    artefacts: list[ArtefactResult] = []
    assembly: ArtefactResult | None = None
    checks: list[SmokeCheck | Check] = []  # the first type that fits decides what is written


class PruneReport(Report):
    removed: list[str]
    dry_run: bool


@dataclass(frozen=True)
class BundledArtefact:
    name: str
    key: str
    saved: bool  # False where the bundle held it already


@dataclass(frozen=True)
class BundledCell:
    stack: str
    toolchain: str
    archs: tuple[str, ...]
    size: int
    artefacts: list[BundledArtefact]


class BundleReport(Report):
    folder: str
    cells: list[BundledCell] = []
