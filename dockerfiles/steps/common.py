"""Shared by the build steps. They run on the image's Python, 3.10 or later."""

import os
import subprocess
import sys
from pathlib import Path

BUILD_TOOLS = Path("/opt/build-tools")


def run(*command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None) -> None:
    """Ends the step if the command fails; the command has said why."""
    if code := subprocess.run(command, cwd=cwd, env={**os.environ, **(env or {})}).returncode:
        sys.exit(code)


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    """Both streams, whatever the exit code. Empty if there is no such program."""
    try:
        done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except FileNotFoundError:
        return ""
    return done.stdout + done.stderr


def mirrored(url: str) -> str:
    for line in os.environ.get("IMGBUILD_REWRITES", "").splitlines():
        prefix, mirror = line.split()
        if url.startswith(prefix):
            return mirror + url.removeprefix(prefix)
    return url
