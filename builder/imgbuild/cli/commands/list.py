from pathlib import Path

import click

from imgbuild.archs import parse_archs
from imgbuild.cli import options, output


@click.command("list")
@options.file_option
@options.arch_option
@output.json_option
def command(file: Path | None, archs: tuple[str, ...]) -> None:
    """List the stacks, and the released images that `pull` knows."""
    from imgbuild.matrix.definitions import Definitions
    from imgbuild.release.listing import list_for

    report = output.publish(list_for(Definitions(file), parse_archs(archs) if archs else ()))
    output.table(
        ("stack", "archs", "toolchains", "about"),
        ((stack.name, " ".join(stack.archs), " ".join(stack.toolchains), stack.about) for stack in report.stacks),
    )
    output.say(f"\nThe default stack is {report.default}.\n")
    output.table(
        ("image", "archs", "rocm", "ref", ""),
        (
            (
                image.name,
                " ".join(image.archs),
                image.versions.get("rocm", ""),
                image.ref,
                "deprecated" if image.successor else "",
            )
            for image in report.images
        ),
    )
