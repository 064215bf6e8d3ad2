"""The documents of `list`, `pull`, `push`, `promote` and `diff`, and the evidence that a registry keeps."""

from dataclasses import dataclass

from pydantic import Field

from imgbuild.checks import Check
from imgbuild.manifest import Manifest
from imgbuild.reports.base import ChecksReport, Report, ReportModel
from imgbuild.reports.matrix import CellReport


class ListedStack(ReportModel):
    name: str
    about: str
    toolchains: tuple[str, ...]
    archs: tuple[str, ...]
    pins: dict[str, str]


class ListedImage(ReportModel):
    name: str
    ref: str
    archs: tuple[str, ...]
    versions: dict[str, str]
    digest: str | None
    digest_source: str | None
    moves: bool
    successor: str | None
    known_issues: tuple[str, ...]


class ListReport(Report):
    default: str = ""  # the stack of a command that names none
    stacks: list[ListedStack]
    images: list[ListedImage]


class WheelsReport(Report):
    folder: str
    wheels: list[str]
    left_out: list[str]  # the components that are source trees
    rocm: str
    torch: str | None
    python: str
    archs: tuple[str, ...]


class PullReport(Report):
    image: str  # its name in the engine
    digest: str
    archs: tuple[str, ...]  # empty where nothing states them
    warnings: list[str]


class PushReport(ChecksReport):
    """The checks are the audit's."""

    image: str  # REPOSITORY:TAG
    digest: str
    uploaded: bool  # False where the tag was there already
    provenance: bool
    attached: list[str]  # empty where the tag holds another assembly of the same key
    size: int


class PromoteReport(Report):
    digest: str
    checks: list[Check] = []
    # These two are set once the tag has moved.
    image: str | None = Field(default=None, exclude_if=lambda image: image is None)
    overridden: bool | None = Field(default=None, exclude_if=lambda overridden: overridden is None)


@dataclass(frozen=True)
class Change:
    kind: str
    name: str
    old: str | None
    new: str | None
    compare: str | None = None  # a web page with the commits between the two
    stack: str | None = None  # STACK/TOOLCHAIN, between two locks


class ExportReport(Report):
    file: str
    format: str
    size: int
    image_id: str


class DiffReport(Report):
    changes: list[Change]


class Contents(Report):
    """What there is to know of an image without its layers."""

    manifest: Manifest
    env: dict[str, str]
    size: int


class RecordedOverride(ReportModel):
    tag: str
    reason: str
    objections: list[str]
    time: str


class Overrides(Report):
    """Each time that an image was promoted against its evidence."""

    overrides: list[RecordedOverride] = []


@dataclass(frozen=True)
class Move(Change):
    behind: int | None = None  # in commits


@dataclass(frozen=True)
class NewestRelease:
    name: str
    pin: str
    newest: str | None
    behind: int | None = None
    compare: str | None = None
    problem: str | None = None  # why the newest is not known


class CellUpdate(CellReport):
    changes: list[Move]
    rebuilt: list[str]  # the artefacts whose keys would change
    compiled: list[str]  # those of them that take a compiler
    rules: list[Check]  # that the result would break, and the lock as it is does not
    releases: list[NewestRelease]


class UpdateReport(Report):
    """Of `lock --dry-run`."""

    lock: str
    dry_run: bool = True
    cells: list[CellUpdate] = []
