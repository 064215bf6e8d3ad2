"""The Dockerfile from `render`, built by Docker alone."""

import re
import subprocess

import pytest

from imgbuild.network.site import load_site
from support.projects import compiling
from support.services import docker

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_toolchain")]

TIMED = 'echo "began $(date +%s%N) with $MAX_JOBS jobs"; sleep 2; echo "ended $(date +%s%N)"'


@pytest.mark.parametrize("locked", [True, False])
def test_it_takes_max_jobs_and_its_compiles_take_turns(project, tag, locked):
    for name in ("one", "two"):
        project.add(name, build=compiling(TIMED))
    project.stack["pip"] = ["six"]
    if locked:
        project("lock")
    assert project("render", "-o", "out").json["locked"] is locked

    command = ["docker", "build", "--network=host", "--progress=plain", "--build-arg=MAX_JOBS=1", "--tag", tag]
    if bundle := load_site({}).ca_bundle:
        command.append(f"--secret=id=ca,src={bundle}")
    done = subprocess.run([*command, project.folder / "out"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]

    assert re.findall(r"with (\d+) jobs", done.stderr) == ["1", "1"]
    events = sorted((int(time), event) for event, time in re.findall(r"(began|ended) (\d+)", done.stderr))
    assert [event for _, event in events] == ["began", "ended"] * 2
    docker("run", "--rm", "--network=none", tag, "python", "-c", "import one, two, six")
