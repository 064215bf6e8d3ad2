"""The documents of `list`, `pull`, `push`, `promote` and `diff`, and the evidence that a registry keeps."""

from dataclasses import dataclass

from pydantic import Field

from imgbuild.checks import Check
from imgbuild.manifest import Manifest
from imgbuild.reports.base import ChecksReport, Report, ReportModel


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
    stacks: list[ListedStack]
    images: list[ListedImage]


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
