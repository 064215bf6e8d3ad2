import os
import shutil

import pytest

from support.matrices import EVERY_FIELD


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in os.environ.keys() - {"IMGBUILD_CACHE_DIR", "IMGBUILD_CONFIG"}:
        if name.startswith("IMGBUILD_"):
            monkeypatch.delenv(name)


@pytest.fixture
def every_field(tmp_path):
    """A copy of the matrix that uses every field, in the working directory."""
    shutil.copytree(EVERY_FIELD.parent, tmp_path, dirs_exist_ok=True)
    return tmp_path / "matrix.yaml"
