"""The result of one check, shared by every command that judges something."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Status = Literal["pass", "warn", "fail", "not-run"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str


def failures(checks: Iterable[Check]) -> list[Check]:
    return [check for check in checks if check.status == "fail"]
