from pathlib import Path
from typing import Any

import click

from imgbuild.archs import parse_archs
from imgbuild.cli import options, output
from imgbuild.errors import UsageError


@click.command("export")
@click.argument("image")
@click.option(
    "--as",
    "form",
    type=click.Choice(["sif", "sqsh", "tests", "wheels"]),
    required=True,
    help="A file for Apptainer, one for enroot, the smoke tests as one file, or the built wheels.",
)
@click.option(
    "-o",
    "--output",
    "place",
    type=click.Path(path_type=Path),
    metavar="PATH",
    required=True,
    help="The file to write, or the folder for the wheels.",
)
@options.arch_option
@options.store_option
@output.json_option
def command(image: str, form: str, place: Path, archs: tuple[str, ...], **given: Any) -> None:
    """Write an image as a file for a cluster, or write its tests or its wheels."""
    if form == "wheels":
        _export_wheels(image, place, given)
        return
    from imgbuild.cli.transfers import showing_bytes
    from imgbuild.release.export import export_file

    chosen = parse_archs(archs) if archs else ()
    output.say(output.publish(export_file(options.open_engine(), image, form, place, chosen, showing_bytes)).file)


def _export_wheels(image: str, folder: Path, given: options.Options) -> None:
    from imgbuild.release.wheels import export_wheels

    if folder.is_file():
        raise UsageError(f"'{folder}' is a file", place="--output", remedy="Name a folder for the wheels.")
    report = output.publish(export_wheels(options.open_engine(), image, folder, options.site_of(given)))
    for name in report.left_out:
        output.warn(f"{name} is a source tree in the image, so it has no wheel")
    for name in (*report.wheels, "requirements.txt", "packages.txt", "README.txt"):
        output.say(str(folder / name))
