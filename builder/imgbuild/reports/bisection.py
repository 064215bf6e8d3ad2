"""The document of `bisect`."""

from dataclasses import dataclass
from typing import Literal

from imgbuild.reports.images import LogFinding, UnknownError
from imgbuild.reports.matrix import CellReport

Verdict = Literal["good", "bad", "skip"]
SuspectKind = Literal["toolchain", "component", "package"]


@dataclass(frozen=True)
class Suspect:
    """One thing that differs between the two sides."""

    kind: SuspectKind
    name: str
    old: str | None
    new: str | None
    of: str | None = None  # for a package that only a build needs, that build's component

    def __str__(self) -> str:
        return self.name + (f" in the build of {self.of}" if self.of else "")


@dataclass(frozen=True)
class TrialResult:
    title: str
    verdict: Verdict
    reason: str
    log: str | None
    remembered: bool  # from an interrupted run, or from a trial that came to the same image


class BisectReport(CellReport):
    """It is filled in as the search goes, so that it also describes one that was interrupted."""

    test: str = ""
    changes: list[Suspect] = []
    kind: SuspectKind | None = None
    component: str | None = None  # the name of what is to blame, of whichever kind
    old: str | None = None
    new: str | None = None
    together_with: list[Suspect] = []  # without which it does not fail
    or_else: list[Suspect] = []  # which could not be told from it
    commit: str | None = None
    subject: str | None = None
    link: str | None = None
    range: list[str] = []  # the commits that may still be the first bad one, the oldest first
    pin: str | None = None  # a line for the stack that avoids the fault
    finding: LogFinding | None = None
    unknown: UnknownError | None = None  # the first error, where no known cause explains it
    trials: list[TrialResult] = []
    builds: int = 0
    seconds: float = 0.0
    ccache_hits: int = 0
    ccache_misses: int = 0
