from typing import Any

import click

from imgbuild.cli import options, output


@click.command("lock")
@options.stack_options
@options.all_option
@click.option(
    "--update",
    multiple=True,
    is_flag=False,
    flag_value="*",
    metavar="[PIN]",
    help="Resolve this pin or Python package anew; alone, everything.",
)
@options.source_options
@output.json_option
def command(every: bool, update: tuple[str, ...], **given: Any) -> None:
    """Resolve pins to commits, checksums and digests."""
    from imgbuild.matrix.values import normal_name
    from imgbuild.reports.matrix import LockReport

    workspace, cells = options.cells_of(given, every=every)
    if given["pins"]:
        output.warn("--set leaves the lock as it is; edit the matrix to keep a pin")
    report = output.publish(LockReport(lock=str(workspace.lock_path)))
    workspace.lock_all(cells, {normal_name(name) for name in update}, report)
    output.say(f"{report.lock} is {'unchanged' if given['pins'] else 'up to date'}")
