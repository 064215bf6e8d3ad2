"""Hands the terminal to a container runtime's own program, and asks a runtime what it knows of an image."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from imgbuild.engine.apptainer import exec_words
from imgbuild.engine.engine import Engine
from imgbuild.engine.versions import is_older
from imgbuild.errors import HostError
from imgbuild.manifest import MANIFEST_PATH, Manifest, parse_manifest

OLDEST_PODMAN = "3.4"

_PODMAN_UNSETS_SINCE = "4.0"
_ASK_SECONDS = 120
_RUN_SHELL = ("run", "--rm", "--pull=never", "--network=none", "--entrypoint=sh")


@dataclass(frozen=True)
class LocalImage:
    reference: str  # as the runtime wants it
    identity: str  # changes when the image does
    manifest: Manifest | None
    shell: tuple[str, ...]  # the command that starts `sh` in it
    user: str = ""  # empty for root, and where the runtime has not said

    def ask(self, script: str, *arguments: str) -> str | None:
        """What a shell script prints in it, or None if that fails."""
        return _ask([*self.shell, "-c", script, "sh", *arguments])


def inspect_image(engine: Engine, runtime: str, image: str) -> LocalImage:
    """Downloads nothing. Podman and Apptainer can also run what only the Docker engine holds."""
    if runtime == "apptainer" and (path := Path(image)).exists():
        identity = f"{path.resolve()}@{path.stat().st_mtime_ns}"
        shell: tuple[str, ...] = (*exec_words(), image, "sh")
        return LocalImage(image, identity, _manifest_from(shell, image), shell)
    if runtime == "podman" and (known := _ask(["podman", "image", "inspect", "--format", "{{.Id}}", image])):
        shell = ("podman", *_RUN_SHELL, image)
        return LocalImage(image, known.strip(), _manifest_from(shell, image), shell)
    found = engine.images.require(image)
    tagged = image if ":" in image.rpartition("/")[2] else f"{image}:latest"
    reference = image if runtime == "docker" else f"docker-daemon:{tagged}"
    shell = ("docker", *_RUN_SHELL, image)
    return LocalImage(reference, found.id, engine.containers.read_manifest(image), shell, found.user)


@dataclass(frozen=True)
class Abilities:
    is_rootless: bool = False
    has_init: bool = True
    can_unset: bool = True


def abilities_of(engine: Engine, runtime: str) -> Abilities:
    """The usual ones where the runtime cannot be asked, since a command may be printed for another host."""
    if runtime == "docker":
        with suppress(HostError):
            return Abilities(engine.info().is_rootless, engine.has_init())
    if runtime != "podman":
        return Abilities()
    found = re.search(r"\d+\.\d+", _ask(["podman", "--version"]) or "")
    if found and is_older(found[0], OLDEST_PODMAN):
        raise HostError(f"Podman {found[0]} is too old", remedy=f"Install Podman {OLDEST_PODMAN} or later.")
    return Abilities(os.geteuid() != 0, can_unset=not (found and is_older(found[0], _PODMAN_UNSETS_SINCE)))


def become(runtime: str, command: Sequence[str], env: Mapping[str, str]) -> NoReturn:
    """Replaces this process, so that signals, the terminal and the exit code are the runtime's to pass on."""
    _require_program(runtime)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    os.execvpe(command[0], list(command), {**os.environ, **env})


def attend(image: str, network: str, variables: Mapping[str, str]) -> int:
    """Runs an image with this process's input and output, and returns its exit code. No value is on a command line."""
    command = [
        "docker",
        "run",
        "--rm",
        "--interactive",
        f"--network={network}",
        *(f"--env={name}" for name in variables),
    ]
    terminal = ["--tty"] if os.isatty(0) and os.isatty(1) else []
    return subprocess.call([*command, *terminal, image], env={**os.environ, **variables})


def _manifest_from(shell: Sequence[str], image: str) -> Manifest | None:
    _require_program(shell[0])
    text = _ask([*shell, "-c", f"test ! -e {MANIFEST_PATH} || cat {MANIFEST_PATH}"])
    if text is None:
        raise HostError(f"{shell[0]} could not run a shell in it")
    return parse_manifest(text, image=image) if text else None


def _require_program(name: str) -> None:
    if not shutil.which(name):
        raise HostError(f"{name} is not on PATH", remedy="Install it, or choose another --runtime.")


def _ask(command: Sequence[str]) -> str | None:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_ASK_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout
