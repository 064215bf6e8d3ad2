"""Hands the terminal to a container runtime's own program, and asks a runtime what it knows of an image."""

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from imgbuild.engine.engine import Engine
from imgbuild.errors import HostError
from imgbuild.manifest import MANIFEST_PATH, Manifest, parse_manifest

_ASK_SECONDS = 120
_RUN_SHELL = ("run", "--rm", "--pull=never", "--network=none", "--entrypoint=sh")


@dataclass(frozen=True)
class LocalImage:
    reference: str  # as the runtime wants it
    identity: str  # changes when the image does
    manifest: Manifest | None
    shell: tuple[str, ...]  # the command that starts `sh` in it

    def lacks(self, patterns: Sequence[str]) -> bool:
        """Whether no file matches any of these shell patterns. False also if the image cannot be asked."""
        script = f'for path in {" ".join(patterns)}; do test -e "$path" && exit; done; echo none'
        return _ask([*self.shell, "-c", script]) == "none\n"


def inspect_image(engine: Engine, runtime: str, image: str) -> LocalImage:
    """Downloads nothing. Podman and Apptainer can also run what only the Docker engine holds."""
    if runtime == "apptainer" and (path := Path(image)).exists():
        identity = f"{path.resolve()}@{path.stat().st_mtime_ns}"
        shell: tuple[str, ...] = ("apptainer", "exec", image, "sh")
        return LocalImage(image, identity, _manifest_from(shell, image), shell)
    if runtime == "podman" and (known := _ask(["podman", "image", "inspect", "--format", "{{.Id}}", image])):
        shell = ("podman", *_RUN_SHELL, image)
        return LocalImage(image, known.strip(), _manifest_from(shell, image), shell)
    found = engine.images.require(image)
    tagged = image if ":" in image.rpartition("/")[2] else f"{image}:latest"
    reference = image if runtime == "docker" else f"docker-daemon:{tagged}"
    return LocalImage(reference, found.id, engine.containers.read_manifest(image), ("docker", *_RUN_SHELL, image))


def become(runtime: str, command: Sequence[str], env: Mapping[str, str]) -> NoReturn:
    """Replaces this process, so that signals, the terminal and the exit code are the runtime's to pass on."""
    _require_program(runtime)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    os.execvpe(command[0], list(command), {**os.environ, **env})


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
