import pytest

from support.cli import imgbuild
from support.services import docker


@pytest.fixture(scope="session")
def verl_cpu(tmp_path_factory):
    """The stack's image, not yet smoke-tested."""
    flags = ["--no-smoke", "--tag", tag := "imgbuild-test/verl-cpu"]
    imgbuild("build", "verl-cpu", *flags, cwd=tmp_path_factory.mktemp("verl-cpu"), timeout=3600)
    yield tag
    docker("rmi", tag)
