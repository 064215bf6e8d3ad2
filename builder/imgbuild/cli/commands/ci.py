import json
from pathlib import Path
from typing import Any

import click

from imgbuild.archs import parse_archs
from imgbuild.cli import options, output
from imgbuild.errors import FailedError, UsageError, require_known

_folder_argument = click.argument("folder", type=click.Path(file_okay=False, path_type=Path))


@click.group("ci")
def command() -> None:
    """Plan and sum up a CI run over the whole matrix.

    The run's jobs share FOLDER, where each keeps the --json output of its steps.
    """


@command.command("plan")
@_folder_argument
@options.file_option
@click.option("--images", required=True, metavar="REGISTRY/REPO", help="Where the images are pushed.")
@options.store_option
@options.shares_option
@click.option("--channel", required=True, metavar="NAME", help="NAME-STACK-TOOLCHAIN-ARCH is a cell's last good image.")
@click.option("--follow", is_flag=True, help="In the run's lock, move pins that name a branch, and lock what is not.")
@click.option("--stacks", default="", metavar="LIST", help="Default: every stack of the matrix.")
@click.option("--gpu-runners", default="", metavar="ARCH=LABEL,...", help="The runner that has each GPU.")
@output.json_option
def plan(folder: Path, images: str, channel: str, follow: bool, stacks: str, gpu_runners: str, **given: Any) -> None:
    """Write the run's plan and its own lock."""
    from imgbuild.ci.planner import Planner
    from imgbuild.matrix.values import normal_name
    from imgbuild.references import checked_tag

    workspace = options.workspace_of(given)
    checked_tag(f"{images}:{channel}", place="--images and --channel")
    if not workspace.site.store:
        raise UsageError("a run's jobs pass artefacts through a store", remedy="Name one with --store.")
    if folder.exists() and any(folder.iterdir()):
        raise UsageError("is not empty", place=str(folder), remedy="Give each run a new folder.")
    planner = Planner(workspace, images, channel, follow, _runners(gpu_runners))
    named = list(dict.fromkeys(map(normal_name, _items(stacks))))
    planned = output.publish(planner.plan(named or workspace.definitions.own_stacks, folder))
    output.say(f"cells: {len(planned.cells)}; artefacts to build: {len(planned.artefacts)}")


@command.command("jobs")
@_folder_argument
@click.argument("stage")
def jobs(folder: Path, stage: str) -> None:
    """Print a stage's job matrix, as one line of JSON.

    The stages are toolchains, tools, shares, components, images, smoke and promote. A job is left out if one that it
    needs has failed. The stage bisect has a job for each cell that has failed after something moved.
    """
    from imgbuild.ci.run import ARTEFACT_STAGES, BISECT_STAGE, CELL_STAGES, Run

    require_known("stage", [stage], (*ARTEFACT_STAGES, *CELL_STAGES, BISECT_STAGE), place="")
    output.say(json.dumps([job.model_dump() for job in Run(folder).jobs(stage)]))


@command.command("summary")
@_folder_argument
@output.json_option
def summary(folder: Path) -> None:
    """Print the run's results as Markdown. Fails if a cell has failed."""
    from imgbuild.ci.run import Run
    from imgbuild.ci.summary import markdown, summarise

    report = output.publish(summarise(Run(folder)))
    output.say(markdown(report))
    if failed := [cell.id for cell in report.cells if cell.failure]:
        raise FailedError(f"{len(failed)} of {len(report.cells)} cells failed: {', '.join(failed)}")


def _items(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _runners(text: str) -> dict[str, str]:
    runners: dict[str, str] = {}
    for item in _items(text):
        name, _, label = item.partition("=")
        if not label:
            raise UsageError(f"expected ARCH=LABEL, not '{item}'", place="--gpu-runners")
        runners |= dict.fromkeys(parse_archs([name], place="--gpu-runners"), label)
    return runners
