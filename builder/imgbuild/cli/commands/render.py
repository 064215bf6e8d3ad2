from pathlib import Path
from typing import Any

import click

from imgbuild.cli import options, output


@click.command("render")
@options.stack_options
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    required=True,
    help="The folder to write.",
)
@output.json_option
def command(folder: Path, **given: Any) -> None:
    """Write a Dockerfile and its context that build without imgbuild."""
    workspace, [cell] = options.cells_of(given, as_locked=True)
    output.say(output.publish(workspace.render(cell, folder)).dockerfile)
