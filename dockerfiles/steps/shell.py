"""shell.py copy-ccache|open|rebuild: a shell in a component's build environment, and the command that builds in it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jobs
import log
from calls import read
from compile import CCACHE, SHIMS, STATE, WHEELS, ccache_environment, schedule_environment
from tree import TREE

BUILDERS_CCACHE = Path("/builder-ccache")
MOST_COPIED = 5 * jobs.GIB
SETTINGS = json.loads(Path("/opt/build-settings.json").read_text())


def copy_ccache() -> None:
    """The entries that were used last, since those of the build in question are among them."""
    CCACHE.mkdir(parents=True)
    entries, size = [(path.stat(), path) for path in BUILDERS_CCACHE.glob("?/?/**/*") if path.is_file()], 0
    for found, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        if (size := size + found.st_size) > MOST_COPIED:
            break
        (copy := CCACHE / path.relative_to(BUILDERS_CCACHE)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def open_shell() -> None:
    asked = int(os.environ.get("IMGBUILD_MAX_JOBS") or 0)
    count, _ = jobs.budget(asked, jobs.cores(), jobs.memory(), SETTINGS["memory_per_job"])
    environment = {**os.environ, **ccache_environment(SETTINGS["archs"]), "WHEELS": str(WHEELS)}
    environment |= {"MAX_JOBS": str(count), "CMAKE_BUILD_PARALLEL_LEVEL": str(count)}
    WHEELS.mkdir(parents=True)
    (command := SHIMS / "bin/rebuild").write_text(f"#!/bin/sh\nexec {sys.executable} -B {__file__} rebuild\n")
    command.chmod(0o755)
    os.execvpe("bash", ["bash"], environment)


def rebuild() -> None:
    environment = dict(os.environ)
    if SETTINGS["batches"]:
        forget_batches()
        environment |= schedule_environment(
            {"batches": SETTINGS["batches"], "seconds": SETTINGS["seconds"], "share": None}
        )
    shutil.rmtree(TREE, ignore_errors=True)
    command = ["bash", "-euo", "pipefail", "-c", SETTINGS["script"]]
    exit_code = subprocess.call(command, cwd=SETTINGS["folder"], env=environment, stdin=subprocess.DEVNULL)
    log.say(f"rebuild: it failed with exit code {exit_code}" if exit_code else f"rebuild: the wheels are in {WHEELS}")
    sys.exit(exit_code)


def forget_batches() -> None:
    """An object may hold the code of other sources than its own, so the build system must ask for all of them again."""
    for plan in filter(None, map(read, STATE.glob("*.plan"))):
        for name in plan["batched"]:
            if (source := Path(plan["folder"], name + plan["suffix"])).exists():
                source.touch()
    shutil.rmtree(STATE, ignore_errors=True)


if __name__ == "__main__":
    {"copy-ccache": copy_ccache, "open": open_shell, "rebuild": rebuild}[sys.argv[1]]()
