"""Printing. With --json, stdout carries one document and everything else goes to stderr."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import click

from imgbuild.checks import Check, failures
from imgbuild.errors import FailedError, ImgbuildError

if TYPE_CHECKING:
    from rich.console import Console

    from imgbuild.reports.base import Report

R = TypeVar("R", bound="Report")

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "bold red", "not-run": "dim"}
_UNWRAPPED = 10_000

json_mode = False

# The entry point reads --json itself, so that even a usage error is reported as a document.
json_option = click.option(
    "--json", is_flag=True, expose_value=False, help="Print one JSON document on stdout, and all else on stderr."
)


@cache
def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr or json_mode else sys.stdout
    # Names and log lines come from users' files, so nothing is read as markup.
    return Console(
        file=stream, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else _UNWRAPPED
    )


def say(text: str) -> None:
    """A line of the result."""
    click.echo(text, err=json_mode)


def note(text: str) -> None:
    """A line about progress."""
    console(stderr=True).print(text, soft_wrap=True)


def warn(text: str) -> None:
    console(stderr=True).print(f"warning: {text}", style="yellow", soft_wrap=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(cell, style=_COLOURS.get(cell, "")) for cell in row))
    with console().capture() as captured:
        console().print(grid)
    say("\n".join(line.rstrip() for line in captured.get().splitlines()))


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
