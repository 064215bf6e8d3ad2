import os

import click

from imgbuild.checks import failures
from imgbuild.cli import options, output
from imgbuild.errors import HostError


@click.command("doctor")
@click.option("--image", metavar="IMAGE", help="Also check that this image has code for the host's GPUs.")
@output.json_option
def command(image: str | None) -> None:
    """Check that this host can build, and that it can run an image.

    It changes nothing and needs no root. Having no GPU is not a failure.
    """
    from imgbuild.host.doctor import abilities, examine_host
    from imgbuild.reports.base import ChecksReport

    checks = examine_host(options.open_engine(), os.environ, image=image)
    output.publish(ChecksReport(checks=checks))
    output.checks_table(checks)
    output.say("\n".join(["", "This host can:", *(f"  {ability}" for ability in abilities(checks))]))
    if lacking := [check.name for check in failures(checks) if check.name != "image"]:
        raise HostError(f"the host lacks: {', '.join(lacking)}", remedy="Each failed check says what to do.")
    output.raise_on_failure(checks)
