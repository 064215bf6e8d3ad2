from typing import Any

import click

from imgbuild.cli import options, output


@click.command("prune")
@options.file_option
@options.lock_option
@click.option("--dry-run", is_flag=True, help="Only list them.")
@output.json_option
def command(dry_run: bool, **given: Any) -> None:
    """Remove the engine's artefacts that no stack of the matrix uses."""
    from imgbuild.engine import store
    from imgbuild.pipeline.unused import unused_artefacts

    unused = [stored.reference for stored in unused_artefacts(options.definitions_of(given))]
    removed = unused if dry_run else [reference for reference in unused if store.remove(reference)]
    output.document |= {"removed": removed, "dry_run": dry_run}
    for reference in unused:
        output.say(f"{'would remove' if dry_run else 'removed' if reference in removed else 'in use:'} {reference}")
    if not unused:
        output.say("nothing to remove")
