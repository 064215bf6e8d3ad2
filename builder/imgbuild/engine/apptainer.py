"""Runs commands in an image file with Apptainer."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from imgbuild.engine.container import KEPT_BYTES, Completed, Container, ContainerOptions
from imgbuild.engine.programs import find_program

_SETTINGS = "/tmp/.imgbuild-settings"
_HOME = "/tmp/.imgbuild-home"


def exec_words() -> list[str]:
    """For root, Apptainer asks for every capability, and fails where it lacks one, as in most containers."""
    status = Path("/proc/self/status").read_text()
    held = {name: int(bits, 16) for name, bits in re.findall(r"^Cap(Prm|Bnd):\s+(\w+)", status, re.M)}
    every = (2 << int(Path("/proc/sys/kernel/cap_last_cap").read_text())) - 1
    return ["apptainer", "exec", *(["--userns"] if held["Prm"] and held["Bnd"] != every else [])]


def shell_exports(variables: Mapping[str, str | None]) -> str:
    """None unsets. A name that no shell can hold is left out."""
    return "".join(
        f"unset {name}\n" if value is None else f"export {name}={shlex.quote(value)}\n"
        for name, value in variables.items()
        if name.isidentifier() and name.isascii()
    )


class ApptainerContainer(Container):
    """Each command is a container of its own. They share `scratch`, and see nothing else of the host's files."""

    def __init__(self, image: Path, scratch: Path, variables: Mapping[str, str], options: ContainerOptions) -> None:
        find_program("apptainer")
        self._image, self._scratch, self._options = image.absolute(), scratch, options
        self._on_host(_HOME).mkdir(parents=True)
        # In a file, so that no command line shows a value.
        self._on_host(_SETTINGS).write_text(shell_exports({**variables, "HOME": _HOME, **options.variables}))

    def entrance(self, user: str = "") -> list[str]:
        """Apptainer always runs as the caller."""
        binds = [*(f"{top}:/{top.name}" for top in self._on_host("/").iterdir()), *self._options.devices]
        return [
            *("env", *(f"--unset={name}" for name in ("APPTAINER_BIND", "APPTAINER_BINDPATH", "SINGULARITY_BIND"))),
            "APPTAINER_SILENT=1",
            *exec_words(),
            *("--containall", "--no-mount", "bind-paths,hostfs,cwd,home,tmp", "--pwd", "/"),
            *(["--net", "--network", "none"] if self._options.network == "none" else []),
            *(word for bind in binds for word in ("--bind", bind)),
            *(str(self._image), "/bin/sh", "-c", f'. {_SETTINGS} && exec "$@"', "sh"),
        ]

    def execute(
        self,
        command: Sequence[str],
        *,
        variables: Mapping[str, str] | None = None,
        workdir: str | None = None,
        whole: bool = False,
    ) -> Completed:
        settings = ["env", f"--chdir={workdir or '/'}", *map("=".join, (variables or {}).items())]
        done = subprocess.run([*self.entrance(), *settings, *command], stdin=subprocess.DEVNULL, capture_output=True)
        stdout, stderr = (
            one[0 if whole else -KEPT_BYTES :].decode(errors="replace") for one in (done.stdout, done.stderr)
        )
        return Completed(done.returncode, stdout, stderr)

    def copy_in(self, sources: Mapping[str, Path]) -> None:
        """The first folder of each path hides the image's own."""
        for destination, source in sources.items():
            (place := self._on_host(destination)).parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, place, dirs_exist_ok=True)
            else:
                shutil.copy(source, place)

    def read_file(self, path: str) -> bytes | None:
        done = subprocess.run([*self.entrance(), "cat", path], stdin=subprocess.DEVNULL, capture_output=True)
        return None if done.returncode else done.stdout

    def _on_host(self, path: str) -> Path:
        return self._scratch / path.lstrip("/")
