import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from imgbuild.cli import options, output
from imgbuild.credentials import without_credentials
from imgbuild.errors import UsageError

if TYPE_CHECKING:
    from imgbuild.pipeline.build import BuildOptions

_EXCLUDES = {
    "every": ("tags",),
    "only": ("tags", "tests"),
    "no_smoke": ("require_gpu", "tests"),
    "shell": ("every", "only", "tags", "tests"),
}
_NEEDED_AGAIN = (
    *("file", "lock_path", "pins", "build_args", "waive", "store", "remote_ccache", "network"),
    *("mirrors", "index_url", "proxy", "ca_bundle", "netrc", "bundle"),
)


@click.command("build")
@options.stack_options
@options.all_option
@click.option("-t", "--tag", "tags", multiple=True, help="Default: imgbuild/STACK:ARCHS.")
@click.option("--only", multiple=True, metavar="NAME", help="Build this artefact and no image.")
@click.option("--shell", metavar="NAME", help="Open a shell where this component is built, and build nothing.")
@options.rebuild_option
@click.option("--locked", is_flag=True, help="Refuse to resolve what is not locked.")
@click.option(
    "--bundle", type=click.Path(path_type=Path), metavar="DIR", help="Use no network, but what `imgbuild bundle` saved."
)
@options.waive_option
@click.option("--no-smoke", is_flag=True, help="Tag the image without smoke tests.")
@options.smoke_options
@options.store_option
@click.option("--store-read-only", is_flag=True, help="Pull from the store, and push nothing.")
@click.option("--require-push", is_flag=True, help="Fail if an artefact does not reach the store.")
@options.remote_ccache_option
@click.option("--builder", "builders", multiple=True, help="A buildx builder or Docker context to compile on.")
@options.shares_option
@options.network_option
@options.source_options
@click.option("--no-host-probe", is_flag=True, help="Do not ask the source hosts first whether they answer.")
@output.json_option
def command(every: bool, **given: Any) -> int:
    """Check, lock, build, audit, smoke-test and tag an image."""
    from imgbuild.cli.builds import showing_build
    from imgbuild.pipeline.bundle import Bundle
    from imgbuild.pipeline.cells import build_cell, build_every_cell, open_shell
    from imgbuild.reports.base import CellsReport
    from imgbuild.reports.build import BuildReport

    bundle = Bundle.to_read(given["bundle"]) if given["bundle"] else None
    given |= {"locked": True, "bundled_locks": bundle.locks} if bundle else {}
    workspace, cells = options.cells_of(given, every=every, as_locked=given["locked"])
    workspace.read_now()
    build_options = replace(_build_options(given | {"every": every}), bundle=bundle)
    if given["shell"]:
        return open_shell(workspace, cells[0], build_options, partial(showing_build, keep=output.publish))
    if every:
        reports = output.publish(CellsReport[BuildReport]()).cells
        build_every_cell(workspace, cells, build_options, partial(showing_build, keep=reports.append))
    else:
        build_cell(workspace, cells[0], build_options, partial(showing_build, keep=output.publish))
    return 0


def _build_options(given: options.Options) -> "BuildOptions":
    from imgbuild.matrix.values import normal_name
    from imgbuild.pipeline.build import BuildOptions
    from imgbuild.references import checked_tag
    from imgbuild.smoke.own_tests import require_tests
    from imgbuild.smoke.session import SmokeOptions

    for one, other in ((one, other) for one, others in _EXCLUDES.items() for other in others):
        if given[one] and given[other]:
            raise UsageError(f"{_flag(one)} and {_flag(other)} exclude each other")
    if given["shell"] and output.json_mode:
        raise UsageError("--shell and --json exclude each other")
    if given["tests"]:
        require_tests(given["tests"])
    smoke = SmokeOptions(
        **{name: given[name] for name in ("time_limit", "require_gpu", "model", "report_dir", "tests", "waive")}
    )
    return BuildOptions(
        tags=tuple(checked_tag(tag, place="--tag") for tag in given["tags"]),
        only=tuple(map(normal_name, [given["shell"]] if given["shell"] else given["only"])),
        rebuild=tuple(map(normal_name, given["rebuild"])),
        waive=given["waive"],
        locked=given["locked"],
        probe_hosts=not given["no_host_probe"],
        require_push=given["require_push"],
        smoke=None if given["no_smoke"] else smoke,
        flags=without_credentials(shlex.join(_repeated(given))),
    )


def _repeated(given: options.Options) -> Iterator[str]:
    for name in _NEEDED_AGAIN:
        for value in given[name] if isinstance(given[name], tuple) else filter(None, [given[name]]):
            yield from (_flag(name), str(value))
    yield from (_flag(name) for name in ("locked", "store_read_only", "no_host_probe") if given[name])


def _flag(name: str) -> str:
    return next(parameter.opts[-1] for parameter in command.params if parameter.name == name)
