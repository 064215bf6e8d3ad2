from typing import TYPE_CHECKING, Any

import click

from imgbuild.cli import options, output

if TYPE_CHECKING:
    from imgbuild.reports.releases import CellUpdate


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
@click.option("--dry-run", is_flag=True, help="Show what would move and be compiled again, and write nothing.")
@options.source_options
@output.json_option
def command(every: bool, update: tuple[str, ...], dry_run: bool, **given: Any) -> None:
    """Resolve pins to commits, checksums and digests."""
    from imgbuild.matrix.values import normal_name
    from imgbuild.reports.matrix import LockReport

    workspace, cells = options.cells_of(given, every=every)
    names = {normal_name(name) for name in update}
    if dry_run:
        from imgbuild.release.updates import preview_updates
        from imgbuild.reports.releases import UpdateReport

        updates = output.publish(UpdateReport(lock=str(workspace.lock_path))).cells
        updates += preview_updates(workspace, cells, names)
        for one in updates:
            _show(one)
        output.say(f"{workspace.lock_path} is unchanged")
        return
    if given["pins"]:
        output.warn("--set leaves the lock as it is; edit the matrix to keep a pin")
    report = output.publish(LockReport(lock=str(workspace.lock_path)))
    workspace.lock_all(cells, names, report)
    output.say(f"{report.lock} is {'unchanged' if given['pins'] else 'up to date'}")


def _show(update: "CellUpdate") -> None:
    from imgbuild.release.changes import row_of

    output.say(f"{update.title}: {'these would move' if update.changes else 'nothing would move'}")
    if update.changes:
        rows = ((*row_of(move), _distance(move.behind, move.compare)) for move in update.changes)
        output.table(("kind", "name", "now", "then", ""), rows)
        output.say(f"\ncompiled again: {', '.join(update.compiled) or 'nothing'}")
    if others := [name for name in update.rebuilt if name not in update.compiled]:
        output.say(f"built again, with no compiler: {', '.join(others)}")
    if update.rules:
        output.say("\nThe result would break these rules:")
        output.checks_table(update.rules)
    if update.releases:
        output.say("\nThese stay until you change their pins:")
        releases = (
            (one.name, one.pin, one.newest or "not known", one.problem or _distance(one.behind, one.compare))
            for one in update.releases
        )
        output.table(("name", "pin", "newest release", ""), releases)
    output.say("")


def _distance(behind: int | None, link: str | None) -> str:
    return " ".join(filter(None, [f"{behind} commit{'s' * (behind > 1)} behind" if behind else None, link]))
