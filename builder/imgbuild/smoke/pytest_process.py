"""Runs pytest in a process of its own, so that neither its plugins nor a hang can touch this one."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from imgbuild.reports.base import SmokeCheck

GRACE_SECONDS = 30


def run_pytest(arguments: Sequence[str], variables: Mapping[str, str], *, log: Path, deadline: float) -> int | None:
    """Its exit code, or None if it was stopped. The settings and plugins of the user's environment do not reach it."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment |= {**variables, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-P", "-m", "pytest", "-p", "no:cacheprovider", *arguments]
    with log.open("w") as output, suppress(subprocess.TimeoutExpired):
        seconds = deadline - time.time()
        return subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, timeout=seconds
        ).returncode
    return None


def read_results(results: Path) -> list[SmokeCheck]:
    """The file has a JSON line for each check, written as it ends."""
    return [SmokeCheck(**json.loads(line)) for line in results.read_text().splitlines()]
