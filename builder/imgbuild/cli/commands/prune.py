from typing import Any

import click

from imgbuild.cli import options, output


@click.command("prune")
@options.file_option
@options.lock_option
@click.option("--dry-run", is_flag=True, help="Only list them.")
@click.option(
    "--older-than",
    type=click.IntRange(0),
    default=0,
    metavar="HOURS",
    help="Spare newer ones, which a build may be using.",
)
@output.json_option
def command(dry_run: bool, older_than: int, **given: Any) -> None:
    """Remove the engine's artefacts that no stack of the matrix uses."""
    from imgbuild.pipeline.unused import prune

    report, in_use = prune(options.workspace_of(given), dry_run=dry_run, spare_hours=older_than)
    output.publish(report)
    lines = [f"{'would remove' if dry_run else 'removed'} {reference}" for reference in report.removed]
    output.say("\n".join([*lines, *(f"in use: {reference}" for reference in in_use)]) or "nothing to remove")
