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
    from imgbuild.release.changes import diff

    output.document["changes"] = changes = diff(old, new, options.site_of({}))
    if not changes:
        output.say("no differences")
        return
    output.table(("kind", "name", "old", "new"), (change.row for change in changes))
    for change in changes:
        if change.compare:
            output.say(f"{change.row[1]}: {change.compare}")
