import os

import click

from imgbuild.checks import failures
from imgbuild.cli import output
from imgbuild.errors import HostError


@click.command("doctor")
@click.option("--image", metavar="IMAGE", help="Also check that this image has code for the host's GPUs.")
@output.json_option
def command(image: str | None) -> None:
    """Check that this host can build, and that it can run an image.

    It changes nothing and needs no root. Having no GPU is not a failure.
    """
    from imgbuild.host.doctor import abilities, examine_host

    checks = examine_host(os.environ, image=image)
    output.show_checks(checks)
    output.say("\n".join(["", "This host can:", *(f"  {ability}" for ability in abilities(checks))]))
    if lacking := [check.name for check in failures(checks) if check.name != "image"]:
        raise HostError(f"the host lacks: {', '.join(lacking)}", remedy="Each failed check says what to do.")
    output.raise_on_failure(checks)
