import io
import tarfile
from pathlib import Path

import pytest

from imgbuild.engine.containers import copy_in, execute, running


@pytest.fixture(scope="session")
def compiled(starter_image, tmp_path_factory):
    """The folder that compile.sh fills."""
    folder = tmp_path_factory.mktemp("compiled")
    with running(starter_image) as container:
        copy_in(container, {"/compile.sh": Path(__file__).with_name("compile.sh")})
        done = execute(container, ["sh", "/compile.sh"])
        assert done.exit_code == 0, done.stderr
        chunks, _ = container.get_archive("/out")
        with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as tar:
            tar.extractall(folder, filter="data")
    return folder / "out"
