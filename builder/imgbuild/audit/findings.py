"""How an audit's findings add up to a check."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from imgbuild.checks import Check

Severity = Literal["warn", "fail"]
_WARNINGS_SHOWN = 20


class Finding(NamedTuple):
    severity: Severity
    text: str
    inherited: bool = False  # it came with a prebuilt base, so it is only a warning

    def as_reported(self) -> tuple[Severity, str]:
        return ("warn", f"from the base: {self.text}") if self.inherited else (self.severity, self.text)


def verdict(name: str, findings: Iterable[Finding], otherwise: str) -> Check:
    """A check with the worst finding's status and a line for each. Only warnings are ever left out."""
    distinct = sorted({finding.as_reported() for finding in findings})
    if not distinct:
        return Check(name, "pass", otherwise)
    shown = sum(severity == "fail" for severity, _ in distinct) + _WARNINGS_SHOWN
    worst, _ = distinct[0]
    lines = [text if severity == worst else f"warning: {text}" for severity, text in distinct[:shown]]
    if len(distinct) > shown:
        lines.append(f"and {len(distinct) - shown} more warnings")
    return Check(name, worst, "\n".join(map(printable, lines)))


def printable(text: str) -> str:
    """File names may hold control characters, and bytes that are not UTF-8."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def some(names: Sequence[str], limit: int = 4) -> str:
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
