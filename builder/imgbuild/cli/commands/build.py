from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from imgbuild.cli import options, output
from imgbuild.errors import FailedError, ImgbuildError, UsageError

if TYPE_CHECKING:
    from imgbuild.matrix.cell import Cell
    from imgbuild.pipeline.build import BuildOptions, Outcome, Pipeline
    from imgbuild.pipeline.scheduler import Result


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
@click.option("--network", metavar="MODE", help="For build steps: default or host.")
@options.source_options
@click.option("--no-host-probe", is_flag=True, help="Do not ask the source hosts first whether they answer.")
@output.json_option
def command(**given: Any) -> None:
    """Check, lock, build, audit, smoke-test and tag an image."""
    from imgbuild.cli.progress import watching
    from imgbuild.lock.files import LockFiles
    from imgbuild.pipeline.build import Pipeline

    definitions = options.definitions_of(given)
    cells, site, wishes = options.cells_of(given, definitions), options.site_of(given), _build_options(given)
    locks = LockFiles(definitions.lock_path)
    reports: list[dict[str, Any]] = []
    output.document |= {"cells": reports} if given["every"] else {}
    failed = []
    for cell in cells:
        title = f"{cell.name} on {cell.toolchain_name} for {', '.join(cell.archs)}"
        output.note(f"building {title}")
        reports.append(report := {} if given["every"] else output.document)
        try:
            with watching() as progress:
                pipeline = Pipeline(cell, locks, site, _for_cell(wishes, cell) if given["every"] else wishes, progress)
                pipeline.run()
        except ImgbuildError as error:
            if not given["every"]:
                raise
            report["error"] = output.error_document(error)
            output.note(f"error: {error}")
            failed.append(title)
        finally:
            _report(pipeline, report)
    if failed:
        raise FailedError(f"{len(failed)} of {len(cells)} cells failed: {'; '.join(failed)}")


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


def _for_cell(wishes: "BuildOptions", cell: "Cell") -> "BuildOptions":
    """Each cell's reports get a folder of their own."""
    if not (wishes.smoke and wishes.smoke.report_dir):
        return wishes
    return replace(wishes, smoke=replace(wishes.smoke, report_dir=wishes.smoke.report_dir / cell.label / cell.archs[0]))


def _report(pipeline: "Pipeline", report: dict[str, Any]) -> None:
    outcome = pipeline.outcome
    report |= vars(outcome)
    if outcome.artefacts:
        _show(outcome)


def _show(outcome: "Outcome") -> None:
    from rich.filesize import decimal

    from imgbuild.cli.progress import duration

    results = [*outcome.artefacts, *filter(None, [outcome.assembly])]
    output.say("")
    output.table(
        ("artefact", "result", "time", "ccache hits", "why"),
        ((one.name, _verb(one), duration(one.seconds), _hits(one), one.reason) for one in results),
    )
    # A rule that holds has nothing to say.
    if checks := [check for check in outcome.checks if check.detail or check.status != "pass"]:
        output.say("")
        output.checks_table(checks)
    if outcome.image:
        output.say(f"\n{outcome.image}  {decimal(outcome.size or 0)}  in {duration(outcome.seconds)}")
    output.say(f"logs: {outcome.logs}")


def _verb(result: "Result") -> str:
    return (
        {"build": "built", "reuse": "reused", "pull": "pulled"}[result.action]
        if result.status == "done"
        else result.status
    )


def _hits(result: "Result") -> str:
    return f"{counts.hits}/{counts.hits + counts.misses}" if (counts := result.ccache) else "-"
