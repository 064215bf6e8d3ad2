from dataclasses import replace
from typing import Any

import click

from imgbuild.checks import failures
from imgbuild.cli import options, output


@click.command("check")
@options.stack_options
@options.all_option
@options.waive_option
@click.option("--online", is_flag=True, help="Also probe every source and try every patch.")
@options.source_options
@output.json_option
def command(every: bool, waive: tuple[str, ...], online: bool, **given: Any) -> None:
    """Refuse a combination that cannot work."""
    from imgbuild.reports.base import ChecksReport

    workspace, cells = options.cells_of(given, every=every)
    checks = [
        replace(check, name=f"{cell.label}/{cell.archs[0]}: {check.name}") if every else check
        for cell in cells
        for check in workspace.check(cell, waive=waive, online=online)
    ]
    output.publish(ChecksReport(checks=checks))
    if shown := [check for check in checks if check.status != "pass" or (check.detail and not every)]:
        output.checks_table(shown)
    if not every:
        output.say(f"{sum(check.status == 'pass' and not check.detail for check in checks)} rules hold")
    elif not failures(checks):
        output.say("the cell passes" if len(cells) == 1 else f"all {len(cells)} cells pass")
    remedy = "" if online else "A rule that does not apply to you can be waived: --waive RULE"
    output.raise_on_failure(checks, remedy=remedy)
