"""A launch as the command line of Docker, Podman or Apptainer."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from imgbuild.engine.apptainer import exec_words
from imgbuild.errors import UsageError
from imgbuild.host.job import is_one_of_several
from imgbuild.host.launch import Launch

_APPTAINER_SOURCE = re.compile(r"://|^[./]|\.sif$|^(docker-daemon|docker-archive|oci-archive):")


@dataclass(frozen=True)
class Process:
    """What to run in the container, and how."""

    command: Sequence[str] = ()
    workdir: str | None = None
    user: str | None = None
    terminal: bool = False
    init: bool = True  # as process 1, a command would ignore every signal that it does not handle
    can_unset: bool = True  # whether the runtime has a flag that unsets a variable of the image


def command_line(runtime: str, launch: Launch, process: Process) -> list[str]:
    return {"docker": _docker, "podman": _podman, "apptainer": _apptainer}[runtime](launch, process)


def remote_reference(runtime: str, image: str) -> str:
    """The runtime's name for an image that was not found on this host."""
    if runtime != "apptainer" or _APPTAINER_SOURCE.search(image) or Path(image).exists():
        return image
    return f"docker://{image}"


def _docker(launch: Launch, process: Process) -> list[str]:
    # Docker has no flag that unsets a variable. `--env NAME` does so if NAME is unset for docker itself.
    flags = [*_each("--group-add", launch.groups), *_each("--env", launch.unset_env)]
    return [*_env(unset=launch.unset_env), "docker", *_oci_run(launch, process, flags)]


def _podman(launch: Launch, process: Process) -> list[str]:
    # To rootless Podman the host's group numbers mean nothing, so the caller's own groups are kept.
    groups = ["keep-groups"] if os.geteuid() and launch.devices else launch.groups
    # SELinux would deny the devices and the mounts, and relabelling would change the user's folders.
    flags = [*_each("--group-add", groups), "--security-opt", "label=disable"]
    if process.can_unset:
        flags += _each("--unsetenv", launch.unset_env)
    elif process.command:
        process = replace(process, command=[*_env(unset=launch.unset_env), *process.command])
    return ["podman", *_oci_run(launch, process, flags)]


def _apptainer(launch: Launch, process: Process) -> list[str]:
    """The container has the caller's devices, groups, limits, shared memory and environment.

    --rocm is left out on purpose: it binds the host's libraries, which may need a newer glibc than the image has.
    """
    if process.user:
        raise UsageError("Apptainer always runs as the caller", place="--user", remedy="Drop the flag.")
    return [
        *exec_words(),
        # Some training launchers kill processes by name, so they must not see the host's. But RCCL needs the tasks of
        # one job to see one another.
        *([] if is_one_of_several(launch.env) else ["--pid"]),
        *(() if launch.network in (None, "host") else ("--net", *_each("--network", [launch.network]))),
        *_each("--bind", [*launch.devices, *launch.mounts]),
        *_each("--pwd", [process.workdir]),
        launch.image,
        # Apptainer has no flag that unsets, and its --env would expand $ in a value.
        *_env(unset=launch.unset_env, assign=_assignments(launch)),
        *(process.command or ["bash"]),
    ]


def _oci_run(launch: Launch, process: Process, own_flags: Sequence[str]) -> list[str]:
    return [
        *("run", "--rm", "--interactive"),
        *(["--tty"] if process.terminal else []),
        *(["--init"] if process.init else []),
        *_each("--network", [launch.network]),
        *_each("--device", launch.devices),
        *("--shm-size", launch.shm_size),
        *_each("--ulimit", (f"{name}={limit}:{limit}" for name, limit in launch.ulimits.items())),
        *_each("--security-opt", launch.security_options),
        *own_flags,
        *_each("--volume", launch.mounts),
        *_each("--env", [*_assignments(launch), *launch.hidden_env]),
        *_each("--workdir", [process.workdir]),
        *_each("--user", [process.user]),
        launch.image,
        *process.command,
    ]


def _assignments(launch: Launch) -> list[str]:
    return [f"{name}={value}" for name, value in launch.env.items()]


def _env(*, unset: Sequence[str], assign: Sequence[str] = ()) -> list[str]:
    return ["env", *_each("-u", unset), *assign] if unset or assign else []


def _each(flag: str, values: Iterable[object]) -> list[str]:
    return [word for value in values if value is not None for word in (flag, str(value))]
