"""Shows one cell's build: its progress, and then the closing tables."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.filesize import decimal

from imgbuild.cli import output
from imgbuild.cli.output import duration
from imgbuild.cli.progress import Progress, watching
from imgbuild.reports.build import ArtefactResult, BuildReport


@contextmanager
def showing_build(report: BuildReport, *, keep: Callable[[BuildReport], object]) -> Iterator[Progress]:
    """`keep` gets the report at the start, so that even an interrupted build has its document."""
    keep(report)
    output.note(f"building {report.title}")
    try:
        with watching() as progress:
            yield progress
    finally:
        if report.artefacts:
            _show(report)


def _show(report: BuildReport) -> None:
    results = [*report.artefacts, *filter(None, [report.assembly])]
    output.say("")
    output.table(
        ("artefact", "result", "time", "ccache hits", "why"),
        ((one.name, _verb(one), duration(one.seconds), _hits(one), one.reason) for one in results),
    )
    # Rules that pass have no detail, and are left out.
    if checks := [check for check in report.checks if check.detail or check.status != "pass"]:
        output.say("")
        output.checks_table(checks)
    if report.image:
        output.say(f"\n{report.image}  {decimal(report.size or 0)}  in {duration(report.seconds)}")
    output.say(f"logs: {report.logs}")


def _verb(result: ArtefactResult) -> str:
    return (
        {"build": "built", "reuse": "reused", "pull": "pulled"}[result.action]
        if result.status == "done"
        else result.status
    )


def _hits(result: ArtefactResult) -> str:
    return f"{counts.hits}/{counts.hits + counts.misses}" if (counts := result.ccache) else "-"
