import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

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
@click.option("--runtime", type=click.Choice(["docker", "podman", "apptainer"]), default="docker", show_default=True)
@click.option(
    "--gpus", metavar="LIST", help="Numbers such as 0,3, or none.  [default: all that the host's masks leave]"
)
@click.option("--network", type=click.Choice(["default", "host", "none"]), help="Also set by IMGBUILD_NETWORK.")
@click.option("--infiniband", is_flag=True, help="Pass the RDMA devices in.")
@click.option("--shm-size", metavar="SIZE", help="Such as 32g.  [default: half of the host's memory]")
@click.option("-e", "--env", multiple=True, metavar="NAME[=VALUE]", help="Set a variable, or pass the host's on.")
@click.option("-v", "--volume", multiple=True, metavar="SOURCE[:TARGET][:ro]", help="Mount a file or a folder.")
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
    workdir: str | None,
    user: str | None,
) -> None:
    """Start IMAGE with this host's GPUs, caches and the right flags.

    The exit code is the container's, or 125 if it could not be started.
    """
    from imgbuild.engine.foreground import become
    from imgbuild.host import runtimes
    from imgbuild.host.cautions import image_cautions
    from imgbuild.host.launch import plan_launch
    from imgbuild.host.mounts import parse_volume
    from imgbuild.network.site import load_site

    if shm_size is not None and not re.fullmatch(r"[1-9]\d*[kmg]?b?", shm_size, re.IGNORECASE):
        raise UsageError(f"'{shm_size}' is not a size", place="--shm-size", remedy="Write it as 512m or 32g.")
    user_env, volumes = _parse_env(env), [parse_volume(written) for written in volume]
    network = load_site({"network": network}).network
    engine = options.open_engine()
    local = _inspect(engine, runtime, image, required=runtime == "docker" and not print_only)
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
        volumes=volumes,
        user_env=user_env,
        shares_host=runtime == "apptainer",
    )
    init = runtime != "docker" or local is None or engine.has_init()
    terminal = sys.stdin.isatty() and sys.stdout.isatty()
    process = runtimes.Process(words, workdir, user, terminal=terminal, init=init)
    command_line = runtimes.command_line(runtime, launch, process)

    for warning in (*launch.warnings, *(image_cautions(local, launch) if local else ())):
        output.warn(warning)
    if not launch.gpus and gpus is None:
        output.warn("no AMD GPU is visible here, so the container gets none")
    if not init:
        output.warn("the engine lacks docker-init, so the command will ignore signals that it does not handle")
    # The runtimes refuse a missing folder or make it as root, so even a printed command needs these.
    launch.create_caches()
    if not print_only:
        become(runtime, command_line, launch.hidden_env)
    for name, value in launch.hidden_env.items():
        if os.environ.get(name) != value:
            output.warn(f"the value of {name} is not printed; export it before you run this")
    output.say(shlex.join(command_line))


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
