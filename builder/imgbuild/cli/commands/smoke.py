import os
from typing import Any

import click

from imgbuild.archs import parse_archs
from imgbuild.cli import options, output


@click.command("smoke")
@click.argument("image")
@options.smoke_options
@click.option("--gpus", metavar="LIST", help="The GPUs to test on, such as 0,3. Default: all.")
@options.arch_option
@click.option("--online", is_flag=True, help="Give the container a network, for the checks that download.")
@click.option("--waive", multiple=True, metavar="CHECK", help="Let gpu-load only warn.")
@output.json_option
def command(image: str, archs: tuple[str, ...], **given: Any) -> None:
    """Test an image from inside a container, a short GRPO run included."""
    from imgbuild.errors import require_known
    from imgbuild.files import new_log_folder
    from imgbuild.host.gpus import find_gpus, mask_warnings
    from imgbuild.network.site import Site
    from imgbuild.smoke.own_tests import require_tests
    from imgbuild.smoke.session import SmokeOptions, smoke_test
    from imgbuild.waivers import SMOKE_CHECKS

    require_known("check", given["waive"], SMOKE_CHECKS, place="--waive")
    smoke_options = SmokeOptions(archs=parse_archs(archs) if archs else (), **given)
    if smoke_options.tests:
        require_tests(smoke_options.tests)
    for warning in mask_warnings(find_gpus(), os.environ, smoke_options.gpus):
        output.warn(warning)
    # Settings that only a download needs must not stop an offline test.
    site = options.site_of({}) if smoke_options.online or smoke_options.model else Site()
    report = output.publish(smoke_test(options.open_engine(), site, image, smoke_options, new_log_folder("smoke")))
    output.checks_table(report.checks)
    output.say(f"reports: {report.reports}")
    output.raise_on_failure(report.checks)
