from pathlib import Path

import pytest

from support.services import docker


@pytest.fixture(scope="session")
def compiled(engine, starter_image, tmp_path_factory):
    """The folder that compile.sh fills."""
    folder = tmp_path_factory.mktemp("compiled")
    with engine.containers.running(starter_image) as container:
        container.copy_in({"/compile.sh": Path(__file__).with_name("compile.sh")})
        done = container.execute(["sh", "/compile.sh"])
        assert done.exit_code == 0, done.stderr
        docker("cp", f"{container.id}:/out", folder)
    return folder / "out"
