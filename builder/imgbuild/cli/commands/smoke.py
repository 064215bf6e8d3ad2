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
@output.json_option
def command(image: str, archs: tuple[str, ...], online: bool, **given: Any) -> None:
    """Test an image from inside a container, a short GRPO run included."""
    from imgbuild.files import new_log_folder
    from imgbuild.host.gpus import find_gpus, mask_warnings
    from imgbuild.smoke.session import SmokeOptions, smoke_test

    network = options.site_of({}).network if online else None
    wishes = SmokeOptions(archs=parse_archs(archs) if archs else (), network=network, **given)
    for warning in mask_warnings(find_gpus(), os.environ, wishes.gpus):
        output.warn(warning)
    report = smoke_test(image, wishes, new_log_folder("smoke"))
    output.document |= {"image": image, "image_id": report.image_id, "gpu_archs": report.gpu_archs}
    output.document["reports"] = report.folder
    output.show_checks(report.checks)
    output.say(f"reports: {report.folder}")
    output.raise_on_failure(report.checks)
