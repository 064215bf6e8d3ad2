from types import SimpleNamespace

import pytest

from imgbuild.network import retry


@pytest.fixture(autouse=True)
def _no_engine(tmp_path, monkeypatch):
    """Not even one that is running. The engine tests also leave a mirror set for the whole session."""
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    monkeypatch.delenv("IMGBUILD_MIRRORS", raising=False)


@pytest.fixture
def pauses(monkeypatch):
    """Those between attempts are skipped, and listed here."""
    monkeypatch.setattr(retry, "time", SimpleNamespace(sleep=(seconds := []).append))
    return seconds
