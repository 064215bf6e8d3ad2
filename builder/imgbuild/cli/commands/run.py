import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from imgbuild.cli import options, output
from imgbuild.cli.main import as_error
from imgbuild.errors import ImgbuildError, UsageError

if TYPE_CHECKING:
    from imgbuild.engine.engine import Engine
    from imgbuild.engine.foreground import LocalImage

_OWN_ERROR = 125


@contextmanager
def _own_errors() -> Iterator[None]:
    """Gives every error exit code 125, since the usual codes could be mistaken for the container's."""
    try:
        yield
    except (click.exceptions.Exit, click.Abort):
        raise
    except Exception as exception:
        error = as_error(exception)
        error.exit_code = _OWN_ERROR
        raise error  # noqa: B904 (it is often the exception itself)


class _Run(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _own_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _own_errors():
            return super().invoke(ctx)


@click.command("run", cls=_Run)
@click.argument("image")
@click.argument("words", nargs=-1, metavar="[-- CMD...]")
@click.option("--print", "print_only", is_flag=True, help="Print the command line and start nothing.")
@click.option(
    "--runtime",
    type=click.Choice(["docker", "podman", "apptainer"]),
    default="docker",
    help="What starts it.  [default: docker, and apptainer for a .sif file]",
)
@click.option(
    "--gpus", metavar="LIST", help="Numbers such as 0,3, or none.  [default: all that the host's masks leave]"
)
@click.option("--network", type=click.Choice(["default", "host", "none"]), help="Also set by IMGBUILD_NETWORK.")
@click.option("--infiniband", is_flag=True, help="Pass the RDMA devices in.")
@click.option("--shm-size", metavar="SIZE", help="Such as 32g.  [default: half of the host's memory]")
@click.option("-e", "--env", multiple=True, metavar="NAME[=VALUE]", help="Set a variable, or pass the host's on.")
@click.option("-v", "--volume", multiple=True, metavar="SOURCE[:TARGET][:ro]", help="Mount a file or a folder.")
@click.option("--here", is_flag=True, help="Mount the current folder, and start in it.")
@click.option("--edit", multiple=True, metavar="NAME=FOLDER", help="Use this checkout's Python, with no build.")
@click.option("-w", "--workdir", metavar="DIR", help="Start in this folder of the container.")
@click.option("-u", "--user", metavar="UID[:GID]", help="Run as this user.  [default: the image's]")
def command(
    image: str,
    words: tuple[str, ...],
    print_only: bool,
    runtime: str,
    gpus: str | None,
    network: str | None,
    infiniband: bool,
    shm_size: str | None,
    env: tuple[str, ...],
    volume: tuple[str, ...],
    here: bool,
    edit: tuple[str, ...],
    workdir: str | None,
    user: str | None,
) -> None:
    """Start IMAGE with this host's GPUs, caches and the right flags.

    The exit code is the container's, or 125 if it could not be started.
    """
    from imgbuild.engine.foreground import abilities_of, become
    from imgbuild.engine.opened import is_image_file
    from imgbuild.host import runtimes
    from imgbuild.host.cautions import image_cautions
    from imgbuild.host.edits import Edits, plan_edits
    from imgbuild.host.launch import plan_launch
    from imgbuild.host.mounts import current_folder, parse_edit, parse_volume
    from imgbuild.network.site import load_site

    if shm_size is not None and not re.fullmatch(r"[1-9]\d*[kmg]?b?", shm_size, re.IGNORECASE):
        raise UsageError(f"'{shm_size}' is not a size", place="--shm-size", remedy="Write it as 512m or 32g.")
    user_env, volumes = _parse_env(env), [parse_volume(written) for written in volume]
    checkouts = dict(map(parse_edit, edit))
    network = load_site({"network": network}).network
    if is_image_file(image) and click.get_current_context().get_parameter_source("runtime") == ParameterSource.DEFAULT:
        runtime = "apptainer"
    if is_image_file(image) and not print_only:
        _require_runnable_file(image, runtime)
    engine = options.open_engine()
    abilities = abilities_of(engine, runtime)
    local = _inspect(engine, runtime, image, required=bool(checkouts) or (runtime == "docker" and not print_only))
    edits = plan_edits(local, checkouts) if local and checkouts else Edits([], [])
    if here:
        parts = local.manifest.components.values() if local and local.manifest else ()
        volumes.insert(0, current_folder(part.tree for part in parts if part.tree))
        workdir = workdir or volumes[0].target
    launch = plan_launch(
        image=local.reference if local else runtimes.remote_reference(runtime, image),
        image_id=local.identity if local else None,
        launch_env=local.manifest.launch_env if local and local.manifest else {},
        launch_secrets=local.manifest.launch_secrets if local and local.manifest else (),
        environ=os.environ,
        gpus=gpus,
        network=None if network == "default" else network,
        infiniband=infiniband,
        shm_size=shm_size,
        volumes=[*edits.mounts, *volumes],
        user_env=user_env,
        shares_host=runtime == "apptainer",
        rootless=abilities.is_rootless,
    )
    terminal = sys.stdin.isatty() and sys.stdout.isatty()
    process = runtimes.Process(words, workdir, user, terminal, abilities.has_init, abilities.can_unset)
    command_line = runtimes.command_line(runtime, launch, process)

    cautions = image_cautions(local, launch, as_its_user=runtime == "docker" and not user) if local else ()
    for warning in (*launch.warnings, *cautions, *edits.warnings):
        output.warn(warning)
    if not launch.gpus and gpus is None:
        output.warn("no AMD GPU is visible here, so the container gets none")
    if not abilities.has_init:
        output.warn("the engine lacks docker-init, so the command will ignore signals that it does not handle")
    # The runtimes refuse a missing folder or make it as root, so even a printed command needs these.
    launch.create_caches()
    if not print_only:
        become(runtime, command_line, launch.hidden_env)
    for name, value in launch.hidden_env.items():
        if os.environ.get(name) != value:
            output.warn(f"the value of {name} is not printed; export it before you run this")
    output.say(shlex.join(command_line))


def _require_runnable_file(image: str, runtime: str) -> None:
    from imgbuild.engine.opened import ImageFile

    if ImageFile(image).is_for_enroot:
        remedy = "Start it with enroot, or with srun --container-image. `run` takes a .sif file."
        raise UsageError("is a file for enroot", place=image, remedy=remedy)
    if runtime != "apptainer":
        raise UsageError(f"only Apptainer runs {image}", place="--runtime", remedy="Drop the flag.")


def _inspect(engine: "Engine", runtime: str, image: str, *, required: bool) -> "LocalImage | None":
    from imgbuild.engine.foreground import inspect_image

    try:
        return inspect_image(engine, runtime, image)
    except ImgbuildError as error:
        if required:
            raise
        output.warn(f"could not read the manifest of {image}, so its launch environment is left out: {error.cause}")
        return None


def _parse_env(assignments: Sequence[str]) -> dict[str, str]:
    variables = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise UsageError(f"'{name}' is not a variable's name", place="--env", remedy="Write NAME or NAME=VALUE.")
        if not equals and name not in os.environ:
            raise UsageError(f"{name} is not set here", place="--env", remedy=f"Export it, or write {name}=VALUE.")
        variables[name] = value if equals else os.environ[name]
    return variables
