"""Every shipped stack, on each of its toolchains, renders a Dockerfile in which BuildKit finds no fault."""

import subprocess

import pytest

from imgbuild.lock.files import LockFiles
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, read_stack, select
from imgbuild.plan.plan import make_plan
from support.cli import REPOSITORY

SHIPPED = Definitions(REPOSITORY / "matrix.yaml")
CHOICES = [
    Choice(name, toolchain) for name in SHIPPED.names("stacks") for toolchain in read_stack(SHIPPED, name).toolchains
]


def render(choice, folder):
    make_plan(LockFiles(folder / "imgbuild.lock").look_up(select(SHIPPED, choice))).write(folder)


def buildkit_check(folder):
    """The check reads the base's metadata, so a local base stands in for the real one."""
    command = ["docker", "buildx", "build", "--call=check", "--build-arg=BASE=debian:forky", folder]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("choice", CHOICES, ids=lambda choice: f"{choice.stack}/{choice.toolchain}")
def test_buildkit_finds_no_fault(choice, tmp_path):
    render(choice, tmp_path)
    done = buildkit_check(tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


def test_buildkit_would_find_one(tmp_path):
    render(Choice("starter"), tmp_path)
    with (tmp_path / "Dockerfile").open("a") as dockerfile:
        dockerfile.write("ENV A=$UNDEFINED\n")
    done = buildkit_check(tmp_path)
    assert (done.returncode, "UndefinedVar" in done.stdout) == (1, True)
