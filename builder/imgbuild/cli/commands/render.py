import shutil
from pathlib import Path
from typing import Any

import click

from imgbuild.cli import options, output
from imgbuild.errors import UsageError

_SIGNATURE = "rendered by imgbuild"
_OWN_FOLDERS = ("steps", "build-tools", "components", "image")


@click.command("render")
@options.stack_options
@click.option(
    "-o", "--output", "folder", type=click.Path(path_type=Path, file_okay=False), metavar="DIR", required=True
)
@output.json_option
def command(folder: Path, **given: Any) -> None:
    """Write a Dockerfile and its context that build without imgbuild."""
    from imgbuild.lock.files import LockFiles
    from imgbuild.matrix.rules import check_rules
    from imgbuild.plan.plan import make_plan

    definitions = options.definitions_of(given)
    [cell] = options.cells_as_locked(given, definitions)
    resolution = LockFiles(definitions.lock_path).look_up(cell)
    for check in check_rules(cell, versions=resolution.versions()):
        if check.status in ("fail", "warn"):
            output.warn(f"{check.name}: {check.detail}")
    plan = make_plan(resolution)
    _make_room(folder)
    plan.write(folder)
    if not plan.locked:
        output.warn("some pins are not locked, so two builds of this Dockerfile may differ; see `imgbuild lock`")
    output.document |= {"dockerfile": folder / "Dockerfile", "locked": plan.locked}
    output.say(str(folder / "Dockerfile"))


def _make_room(folder: Path) -> None:
    """Replaces an earlier rendering, and nothing else."""
    dockerfile = folder / "Dockerfile"
    if dockerfile.is_file() and _SIGNATURE in dockerfile.read_text(errors="replace").partition("\n")[0]:
        for name in _OWN_FOLDERS:
            shutil.rmtree(folder / name, ignore_errors=True)
    elif taken := [name for name in ("Dockerfile", *_OWN_FOLDERS) if (folder / name).exists()]:
        raise UsageError(f"already holds a {taken[0]} of its own", place=str(folder), remedy="Choose another folder.")
