from typing import TYPE_CHECKING, Any

import click

from imgbuild.cli import options, output

if TYPE_CHECKING:
    from imgbuild.reports.matrix import LastBuild


@click.command("plan")
@options.stack_options
@options.all_option
@options.store_option
@options.rebuild_option
@output.json_option
def command(every: bool, rebuild: tuple[str, ...], **given: Any) -> None:
    """Say what would be built or reused, and why."""
    from imgbuild.matrix.values import normal_name
    from imgbuild.pipeline.decisions import plan_report
    from imgbuild.reports.base import CellsReport
    from imgbuild.reports.matrix import PlanReport

    workspace, cells = options.cells_of(given, every=every, as_locked=True)
    reports = [plan_report(workspace, cell, rebuild=[normal_name(name) for name in rebuild]) for cell in cells]
    output.publish(CellsReport[PlanReport](cells=reports) if every else reports[0])
    for report in reports:
        output.say(report.title + ("" if report.locked else " (not locked: keys are provisional)"))
        artefacts = (*report.artefacts, report.assembly)
        rows = [(one.action, one.key[:12], f"{one.name}: {one.reason}", _took(one.last_build)) for one in artefacts]
        output.table(("action", "key", "artefact", "last built in" * any(row[-1] for row in rows)), rows)
        for name, count in report.kernels.items():
            output.say(
                f"{name}: the kernel choice {count.choice} compiles {count.sources:,} of {count.of:,} sources, "
                f"as counted in {count.counted_in}"
            )


def _took(last: "LastBuild | None") -> str:
    if last is None:
        return ""
    calls = last.ccache_hits + last.ccache_misses
    return f"{output.duration(last.seconds)} on {last.day}" + (
        f", ccache hits {last.ccache_hits}/{calls}" if calls else ""
    )
