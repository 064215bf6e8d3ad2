"""The documents of `audit`, `smoke` and `explain`."""

from dataclasses import dataclass, field

from pydantic import Field

from imgbuild.checks import Check
from imgbuild.reports.base import ChecksReport, Report, SmokeCheck


@dataclass(frozen=True)
class Binary:
    """A file that holds GPU code."""

    path: str
    package: str | None
    archs: list[str]
    targets: dict[str, int]  # each arch with its target features, and the bytes that it takes
    set_folder: str | None  # where it is one of a library's per-arch files, which are judged together


@dataclass(frozen=True)
class Size:
    name: str
    bytes: int


class AuditReport(ChecksReport):
    archs: list[str]  # those that were asked for
    binaries: list[Binary]
    unused_bytes: dict[str, int]  # by arch that nobody asked for
    layers: list[Size] = []  # oldest first
    packages: list[Size] = []  # largest first


class SmokeResults(Report):
    """The file smoke.json, and the same as evidence in a registry."""

    image_id: str
    gpu_archs: tuple[str, ...]  # those that the checks ran on
    checks: list[SmokeCheck]
    only: tuple[str, ...] = Field((), exclude_if=lambda only: not only)  # set where the other checks were left out


class SmokeReport(SmokeResults):
    image: str  # as the user named it
    reports: str  # the folder that holds smoke.json, smoke.xml and the logs


@dataclass(frozen=True)
class LogFinding:
    line: int  # counted from 1
    cause: str
    fix: str
    kind: str
    text: str  # the line without its colours and prefixes
    versions: dict[str, str] = field(default_factory=dict)  # in the image, of the packages involved
    rules: list[Check] = field(default_factory=list)  # that those versions break


@dataclass(frozen=True)
class UnknownError:
    line: int
    text: str
    traceback: list[str]
    versions: dict[str, str] = field(default_factory=dict)
    rules: list[Check] = field(default_factory=list)


class ExplainReport(Report):
    findings: list[LogFinding]
    unknown: UnknownError | None = None  # the first error, if no known cause explains it
    broken_rules: list[Check] = []  # all that the image breaks
