from functools import partial
from typing import TYPE_CHECKING, Any

import click

from imgbuild.cli import options, output
from imgbuild.errors import UsageError

if TYPE_CHECKING:
    from imgbuild.pipeline.build import BuildOptions


@click.command("build")
@options.stack_options
@options.all_option
@click.option("-t", "--tag", "tags", multiple=True, help="Default: imgbuild/STACK:ARCHS.")
@click.option("--only", multiple=True, metavar="NAME", help="Build this artefact and no image.")
@options.rebuild_option
@click.option("--locked", is_flag=True, help="Refuse to resolve what is not locked.")
@options.waive_option
@click.option("--no-smoke", is_flag=True, help="Tag the image without smoke tests.")
@options.smoke_options
@options.store_option
@click.option("--store-read-only", is_flag=True, help="Pull from the store, and push nothing.")
@click.option("--require-push", is_flag=True, help="Fail if an artefact does not reach the store.")
@click.option("--remote-ccache", metavar="URL", help="A redis:// or http:// cache of compiled objects.")
@click.option("--builder", "builders", multiple=True, help="A buildx builder or Docker context to compile on.")
@options.shares_option
@click.option("--network", metavar="MODE", help="For build steps: default or host.")
@options.source_options
@click.option("--no-host-probe", is_flag=True, help="Do not ask the source hosts first whether they answer.")
@output.json_option
def command(every: bool, **given: Any) -> None:
    """Check, lock, build, audit, smoke-test and tag an image."""
    from imgbuild.cli.builds import showing_build
    from imgbuild.pipeline.cells import build_cell, build_every_cell
    from imgbuild.reports.base import CellsReport
    from imgbuild.reports.build import BuildReport

    workspace, cells = options.cells_of(given, every=every, as_locked=given["locked"])
    workspace.read_now()
    build_options = _build_options(given | {"every": every})
    if every:
        reports = output.publish(CellsReport[BuildReport]()).cells
        build_every_cell(workspace, cells, build_options, partial(showing_build, keep=reports.append))
    else:
        build_cell(workspace, cells[0], build_options, partial(showing_build, keep=output.publish))


def _build_options(given: options.Options) -> "BuildOptions":
    from imgbuild.matrix.values import normal_name
    from imgbuild.pipeline.build import BuildOptions
    from imgbuild.references import checked_tag
    from imgbuild.smoke.session import SmokeOptions

    for one, other in (("every", "tags"), ("only", "tags"), ("no_smoke", "require_gpu")):
        if given[one] and given[other]:
            flags = {parameter.name: parameter.opts[-1] for parameter in command.params}
            raise UsageError(f"{flags[one]} and {flags[other]} exclude each other")
    smoke = SmokeOptions(**{name: given[name] for name in ("time_limit", "require_gpu", "model", "report_dir")})
    return BuildOptions(
        tags=tuple(checked_tag(tag, place="--tag") for tag in given["tags"]),
        only=tuple(map(normal_name, given["only"])),
        rebuild=tuple(map(normal_name, given["rebuild"])),
        waive=given["waive"],
        locked=given["locked"],
        probe_hosts=not given["no_host_probe"],
        require_push=given["require_push"],
        smoke=None if given["no_smoke"] else smoke,
    )
