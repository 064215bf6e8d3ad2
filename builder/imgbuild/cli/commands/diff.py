import click

from imgbuild.cli import options, output


@click.command("diff")
@click.argument("old")
@click.argument("new")
@output.json_option
def command(old: str, new: str) -> None:
    """Say what differs between two images or locks.

    Each is a lock if a file of that name exists, and else an image in the engine or in a registry. The exit code is 0
    whether or not they differ.
    """
    from imgbuild.release.changes import diff, row_of
    from imgbuild.reports.releases import DiffReport

    changes = diff(old, new, options.open_engine(), options.site_of({}))
    output.publish(DiffReport(changes=changes))
    if not changes:
        output.say("no differences")
        return
    output.table(("kind", "name", "old", "new"), map(row_of, changes))
    for change in changes:
        if change.compare:
            output.say(f"{row_of(change)[1]}: {change.compare}")
