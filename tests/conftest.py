import os
import signal
from pathlib import Path

import pytest

from support.projects import Project
from support.web import serving


def pytest_configure():
    # A shell's background job ignores SIGINT, and so would the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent / "engine" in item.path.parents:
            item.add_marker("engine")


@pytest.fixture(scope="session", autouse=True)
def _private_cache_and_config(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IMGBUILD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("IMGBUILD_CONFIG", os.devnull)
        yield


@pytest.fixture
def web(tmp_path):
    with serving(tmp_path / "www") as server:
        yield server


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my project")
