"""Runs imgbuild as a user does."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
IMGBUILD = (sys.executable, "-m", "imgbuild")


@dataclass
class Run:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    def named(self, key):
        """A list of the JSON document, such as `checks`, by its entries' names."""
        return {entry["name"]: entry for entry in self.json[key]}


def imgbuild(*args, cwd=None, env=None, expect=0, stdin=None, program=IMGBUILD, timeout=1800):
    """`env` adds to the environment; `expect=None` accepts any exit code."""
    done = subprocess.run(
        [*program, *map(str, args)],
        cwd=cwd,
        env=os.environ | (env or {}),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert expect in (None, done.returncode), f"exit {done.returncode}\n{done.stdout[-3000:]}\n{done.stderr[-6000:]}"
    return Run(done.returncode, done.stdout, done.stderr)
