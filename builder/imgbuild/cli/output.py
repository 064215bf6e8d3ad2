"""Printing. With --json, stdout carries one document and everything else goes to stderr."""

import io
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, TypeVar

import click

from imgbuild.checks import Check, failures
from imgbuild.errors import FailedError, ImgbuildError

if TYPE_CHECKING:
    from rich.console import Console

    from imgbuild.reports.base import Report

R = TypeVar("R", bound="Report")

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "bold red", "not-run": "dim"}

json_mode = False

# The entry point reads --json itself, so that even a usage error is reported as a document.
json_option = click.option(
    "--json", is_flag=True, expose_value=False, help="Print one JSON document on stdout, and all else on stderr."
)


def prepare_streams() -> None:
    """A service may start imgbuild with a stream closed, and a terminal may lack a character."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if (stream := getattr(sys, name)) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
        elif mode == "w" and isinstance(stream, io.TextIOWrapper) and stream.errors == "strict":
            stream.reconfigure(errors="backslashreplace")


@cache
def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    # Names and log lines come from users' files, so nothing is read as markup.
    return Console(file=_stream(stderr=stderr), markup=False, highlight=False, emoji=False)


def _stream(*, stderr: bool) -> TextIO:
    return sys.stderr if stderr or json_mode else sys.stdout


def say(text: str) -> None:
    """A line of the result."""
    click.echo(text, err=json_mode)


def note(text: str, *, style: str = "") -> None:
    """A line about progress. On a terminal, rich keeps it clear of a live display."""
    if sys.stderr.isatty():
        console(stderr=True).print(text, style=style, soft_wrap=True)
    else:
        click.echo(text, err=True)


def warn(text: str) -> None:
    note(f"warning: {text}", style="yellow")


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Only a terminal needs wrapping and colour. Importing rich for them takes a tenth of a `check`."""
    lines = _wrapped(headings, rows) if _stream(stderr=False).isatty() else _aligned([headings, *rows])
    say("\n".join(line.rstrip() for line in lines))


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    lines = [line for row in rows for line in zip_longest(*(cell.split("\n") for cell in row), fillvalue="")]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)) for line in lines]


def _wrapped(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(cell, style=_COLOURS.get(cell, "")) for cell in row))
    with console().capture() as captured:
        console().print(grid)
    return captured.get().splitlines()


def checks_table(checks: Sequence[Check]) -> None:
    table(("check", "status", "detail"), ((check.name, check.status, check.detail) for check in checks))


def raise_on_failure(checks: Sequence[Check], *, remedy: str = "") -> None:
    if failed := failures(checks):
        raise FailedError(f"failed: {', '.join(check.name for check in failed)}", remedy=remedy)


@dataclass
class Ending:
    """What a run prints last. The entry point makes one, and click hands it to the command."""

    report: "Report | None" = None

    def succeed(self) -> None:
        if json_mode:
            self._print(None)

    def fail(self, error: ImgbuildError) -> None:
        with suppress(OSError):  # the error may be that nothing can be printed
            click.echo(f"{click.style('error:', fg='red', bold=True)} {error}", err=True)
            if json_mode:
                self._print(error)

    def _print(self, error: ImgbuildError | None) -> None:
        from imgbuild.reports.base import Problem, Report

        report = self.report or Report()
        report.error = Problem.of(error) if error else None
        click.echo(report.to_json())


def publish(report: R) -> R:
    """Makes it the command's document. It is printed at the end, with the error if one follows."""
    click.get_current_context().ensure_object(Ending).report = report
    return report
