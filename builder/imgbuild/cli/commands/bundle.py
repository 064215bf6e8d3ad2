from pathlib import Path
from typing import Any

import click

from imgbuild.cli import options, output


@click.command("bundle")
@options.stack_options
@options.all_option
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(path_type=Path),
    metavar="DIR",
    required=True,
    help="A new folder, or a bundle to bring up to date.",
)
@click.option("--locked", is_flag=True, help="Refuse to resolve what is not locked.")
@options.waive_option
@options.store_option
@options.network_option
@options.source_options
@output.json_option
def command(every: bool, folder: Path, locked: bool, waive: tuple[str, ...], **given: Any) -> None:
    """Save all that a stack's build downloads, for `build --bundle` on a machine with no network."""
    from rich.filesize import decimal

    from imgbuild.cli.progress import watching
    from imgbuild.pipeline.build import BuildOptions
    from imgbuild.pipeline.cells import save_bundle

    workspace, cells = options.cells_of(given | {"store_read_only": True}, every=every, as_locked=locked)
    with watching() as progress:
        report = output.publish(
            save_bundle(workspace, cells, BuildOptions(locked=locked, waive=waive), folder, progress)
        )
    for cell in report.cells:
        output.table(("artefact", "result"), ((one.name, "saved" if one.saved else "kept") for one in cell.artefacts))
        output.say(f"\n{folder}  {decimal(cell.size)} for {cell.stack} on {cell.toolchain} for {', '.join(cell.archs)}")
