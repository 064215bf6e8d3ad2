import json
from contextlib import contextmanager
from pathlib import Path

import pytest

from imgbuild.smoke.gpu_load import prepare_gpu_load
from imgbuild.smoke.portable.output import RESULT_MARKER
from imgbuild.smoke.suite_input import PROBE_FILES, WORK_FOLDER


@pytest.fixture(scope="session")
def libraries(output_of):
    return output_of(Path(__file__).with_name("compile.sh"))


@pytest.fixture(scope="session")
def loader_in(engine, starter_image, libraries, tmp_path_factory):
    """Starts a container that a script has changed, and gives a function that runs the check on some libraries."""

    @contextmanager
    def start(script=""):
        with engine.containers.running(starter_image) as container:
            container.copy_in(
                {**PROBE_FILES, **{f"/libraries/{one.stem}/{one.name}": one for one in libraries.iterdir()}}
            )
            # None of these libraries needs torch, which takes longer to import than they take to load.
            changed = container.execute(["sh", "-ec", f"rm /opt/venv/lib/*/site-packages/torch\n{script}"])
            assert changed.exit_code == 0, changed.stderr
            prepare_gpu_load(container, "python", tmp_path_factory.mktemp("scratch"))

            def load(*names, archs=("gfx950",), **variables):
                command = ["python", "-m", "probes.gpu_load", "--archs", *archs, "--owners"]
                folders = [f"/libraries/{name}" for name in names]
                done = container.execute([*command, *folders], workdir=WORK_FOLDER, variables=variables)
                assert RESULT_MARKER in done.stdout, done.stderr
                return json.loads(done.stdout.partition(RESULT_MARKER)[2])

            yield load

    return start


@pytest.fixture(scope="session")
def load(loader_in):
    with loader_in() as load:
        yield load
