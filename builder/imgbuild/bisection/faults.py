"""How a trial has failed, in a form that tells whether another has failed in the same way."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from imgbuild.checks import Check
from imgbuild.errors import HostError
from imgbuild.explain.logs import explain, opened
from imgbuild.reports.images import LogFinding, UnknownError

Stage = Literal["build", "audit", "smoke", "command"]

# Kinds of `explain`. A test without a network cannot meet a fault of it, and one may well look for a leak.
_OF_THE_HOST, _OF_THE_NETWORK, _OF_A_BUILDER = ("disk", "engine"), ("access", "network", "tls"), ("memory",)
# Hashes, numbers and scratch folders differ from one build to the next.
_INCIDENTAL = re.compile(r"\S*/(?:tmp|\.tmp|builds-v)\S*/|\b[0-9a-f]{7,}\b|\d+")
_NAMING_THEIR_CAUSE = ("imports", "gpu-imports")


@dataclass(frozen=True)
class Fault:
    stage: Stage
    name: str  # of the artefact or the check
    text: str
    causes: tuple[str, ...] = ("",)  # two faults of one name are the same if they share one
    log: str | None = None
    finding: LogFinding | None = None
    unknown: UnknownError | None = None

    def is_like(self, other: "Fault") -> bool:
        return (self.stage, self.name) == (other.stage, other.name) and bool({*self.causes} & {*other.causes})

    def __str__(self) -> str:
        subject = {"build": f"the build of {self.name}", "command": "the command"}
        return subject.get(self.stage, f"the check {self.name}")


def of_build(artefact: str, log: Path, text: str) -> Fault:
    finding, unknown = _explained(log, (*_OF_THE_NETWORK, *_OF_A_BUILDER))
    error = unknown.text if unknown else finding.text if finding else text.strip().splitlines()[-1]
    return Fault("build", artefact, error, (_INCIDENTAL.sub("", error),), str(log), finding, unknown)


def of_check(stage: Stage, check: Check, log: Path, *, online: bool) -> Fault:
    if not log.exists():
        log.write_text(check.detail, encoding="utf-8")
    text, (finding, unknown) = check.detail.partition(" Log: ")[0], _explained(log, _OF_THE_NETWORK if online else ())
    if check.name in _NAMING_THEIR_CAUSE:
        causes = [part.partition(". ")[0].rstrip(".") for part in text.split("; ")]
    else:  # a training run's words vary, so the kind of its error has to do
        causes = [unknown.text.partition(":")[0] if unknown else finding.kind if finding else ""]
    return Fault(stage, check.name, text, tuple(_INCIDENTAL.sub("", one) for one in causes), str(log), finding, unknown)


def of_command(exit_code: int, log: Path) -> Fault:
    return Fault("command", "", f"exit code {exit_code}", ("",), str(log), *_explained(log, _OF_THE_NETWORK))


def _explained(log: Path, no_verdict: tuple[str, ...]) -> tuple[LogFinding | None, UnknownError | None]:
    """Raises an error for a fault that says nothing of what was built."""
    with opened(log) as stream:
        report = explain(stream, name=str(log))
    finding = next(iter(report.findings), None)
    if finding and finding.kind in (*_OF_THE_HOST, *no_verdict):
        raise HostError(f"{finding.cause} {finding.text}", remedy=f"{finding.fix} The search then goes on. Log: {log}")
    return finding, report.unknown
