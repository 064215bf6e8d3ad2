from typing import Any

import click

from imgbuild.archs import parse_archs
from imgbuild.cli import options, output


@click.command("list")
@options.file_option
@options.arch_option
@output.json_option
def command(**given: Any) -> None:
    """List the stacks, and the released images that `pull` knows."""
    from imgbuild.matrix.selection import read_stack
    from imgbuild.release.catalogue import released_images

    definitions = options.definitions_of(given)
    wanted = set(parse_archs(given["archs"]) if given["archs"] else ())
    stacks = {name: read_stack(definitions, name) for name in definitions.names("stacks")}
    stacks = {name: stack for name, stack in stacks.items() if wanted <= set(stack.archs)}
    output.document["stacks"] = [
        {"name": name, **stack.model_dump(include={"archs", "toolchains", "about", "pins"})}
        for name, stack in stacks.items()
    ]
    images = [image for image in released_images() if image.runs_on(wanted)]
    output.document["images"] = [image.model_dump() for image in images]
    output.table(
        ("stack", "archs", "toolchains", "about"),
        ((name, " ".join(stack.archs), " ".join(stack.toolchains), stack.about) for name, stack in stacks.items()),
    )
    output.say("")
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
            for image in images
        ),
    )
