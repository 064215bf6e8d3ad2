import json
from pathlib import Path

import pytest

from imgbuild.files import PROBES


@pytest.fixture(scope="session")
def python_in_image(engine, starter_image):
    """Runs Python in a container that holds the probes and, on its path, the folder `inside`."""
    with engine.containers.running(starter_image) as container:
        folders = {
            "/tmp/imgbuild/probes": PROBES,
            "/tmp/inside": Path(__file__).parent / "inside",
        }
        container.copy_in(folders)
        environment = {"PYTHONPATH": "/tmp/imgbuild:/tmp/inside"}
        yield lambda *arguments: container.execute(["python", *arguments], variables=environment)


@pytest.fixture(scope="session")
def verdicts_of(python_in_image):
    """Runs all of a module's scenarios in one process, since importing torch takes longer than any of them."""

    def run(module):
        done = python_in_image("-m", "run_scenarios", module)
        assert done.exit_code == 0, done.stderr
        return json.loads(done.stdout)

    return run
