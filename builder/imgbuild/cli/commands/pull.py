from typing import Any

import click

from imgbuild.archs import parse_archs
from imgbuild.cli import options, output


@click.command("pull")
@click.argument("name")
@options.arch_option
@click.option("--mirror", "mirrors", multiple=True, metavar="FROM=TO", help="Rewrite an image prefix.")
@output.json_option
def command(name: str, **given: Any) -> None:
    """Pull a released image for an arch.

    NAME is one that `imgbuild list` shows, its part before the colon for the newest, or an image in a registry.
    """
    from imgbuild.cli.transfers import showing_layers
    from imgbuild.release.pull import choose, pull_image

    chosen = choose(name, parse_archs(given["archs"]) if given["archs"] else ())
    site = options.site_of(given)
    for warning in chosen.warnings():
        output.warn(warning)
    output.note(f"pulling {chosen.reference}")
    with showing_layers() as progress:
        pulled = output.publish(pull_image(chosen, options.open_engine(), site, progress))
    for warning in pulled.warnings[len(chosen.warnings()) :]:
        output.warn(warning)
    output.note(f"digest: {pulled.digest}")
    output.say(pulled.image)
