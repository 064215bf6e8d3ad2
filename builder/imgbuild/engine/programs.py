"""Runs the host's programs that handle image files."""

import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from imgbuild.engine.versions import is_older
from imgbuild.errors import HostError

_OLDEST_SQUASHFS = "4.5"  # it reads a tar stream
_PACKAGES = {"apptainer": "apptainer", "mksquashfs": "squashfs-tools", "unsquashfs": "squashfs-tools", "tar": "tar"}


@cache
def find_program(name: str) -> str:
    """Apptainer may have newer copies of the squashfs tools, which are not on PATH."""
    is_squashfs = name.endswith("squashfs")
    found = [
        path for path in (shutil.which(name), is_squashfs and shutil.which(name, path=_apptainers_programs())) if path
    ]
    if not found:
        raise HostError(f"{name} is not on PATH", remedy=f"Install the package {_PACKAGES[name]}.")
    for path in found:
        if not (is_squashfs and is_older(_version_of(path), _OLDEST_SQUASHFS)):
            return path
    remedy = f"Install squashfs-tools {_OLDEST_SQUASHFS} or later; conda-forge has it."
    raise HostError(f"{name} {_version_of(found[0])} is too old", remedy=remedy)


def run_program(name: str, *arguments: str | Path) -> str:
    """Returns what it printed."""
    command = [find_program(name), *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise program_failure(name, done.stderr or done.stdout)
    return done.stdout


def program_failure(name: str, printed: str) -> HostError:
    return HostError(f"{name} failed: {' '.join(printed.strip().splitlines()[-3:])}")


def _apptainers_programs() -> str:
    settings = run_program("apptainer", "buildcfg").splitlines() if shutil.which("apptainer") else []
    folder = dict(line.partition("=")[::2] for line in settings).get("LIBEXECDIR")
    return f"{folder}/apptainer/bin" if folder else ""


def _version_of(program: str) -> str:
    printed = subprocess.run([program, "-version"], stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
    return found[0] if (found := re.search(r"\d+\.\d+", printed)) else "0.0"
