"""The errors that end a command. Each kind has its own exit code."""

import difflib
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from imgbuild.credentials import without_credentials

if TYPE_CHECKING:
    from pydantic import ValidationError


class ImgbuildError(Exception):
    """A cause, the place where it lies, and what to do about it."""

    exit_code = 1

    def __init__(self, cause: str, *, place: str = "", remedy: str = "") -> None:
        # Errors quote what the user wrote, and end up in CI logs.
        self.cause, self.place, self.remedy = map(without_credentials, (cause, place, remedy))
        super().__init__(self.cause)

    def __str__(self) -> str:
        headline = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{headline}\n{self.remedy}" if self.remedy else headline


class FailedError(ImgbuildError):
    """A check, a build or a test failed."""

    exit_code = 1


class UsageError(ImgbuildError):
    """The command line, the matrix or the lock is wrong."""

    exit_code = 2


class HostError(ImgbuildError):
    """The host lacks something: an engine, the network, disk space or a GPU."""

    exit_code = 3

    def __init__(self, cause: str, *, place: str = "", remedy: str = "", transient: bool = False) -> None:
        super().__init__(cause, place=place, remedy=remedy)
        self.transient = transient  # another attempt may succeed


def raise_together(errors: Sequence[HostError]) -> None:
    """As one error, so that the user learns at once of all that the host lacks."""
    if errors:
        *others, last = errors
        raise HostError("\n".join([*map(str, others), last.cause]), remedy=last.remedy)


def unreadable(what: str, error: "ValidationError", *, place: str) -> UsageError:
    """The error for a document that imgbuild wrote, and that does not fit this release's model of it."""
    problem = error.errors()[0]
    cause = f"{what}: {'.'.join(map(str, problem['loc'])) or 'the document'}: {problem['msg']}"
    return UsageError(cause, place=place, remedy="If a newer imgbuild wrote it, upgrade imgbuild.")


def unknown(kind: str, name: str, valid: Iterable[str], *, place: str = "") -> UsageError:
    """The error for a name that is not among the valid ones, with the nearest of them."""
    choices = sorted(valid)
    nearest = difflib.get_close_matches(name, choices, n=1, cutoff=0.4)
    suggestion = f"Did you mean '{nearest[0]}'? " if nearest else ""
    shown = ", ".join(choices[:40]) + (", ..." if len(choices) > 40 else "")
    return UsageError(f"unknown {kind} '{name}'", place=place, remedy=f"{suggestion}Choose from: {shown}.")


def require_known(kind: str, names: Iterable[str], valid: Collection[str], *, place: str) -> None:
    if strangers := sorted(set(names) - set(valid)):
        raise unknown(kind, strangers[0], valid, place=place)
