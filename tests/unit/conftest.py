import pytest

from imgbuild.engine.client import connect


@pytest.fixture(autouse=True)
def _no_mirrors(monkeypatch):
    """The engine tests set one for the whole session."""
    monkeypatch.delenv("IMGBUILD_MIRRORS", raising=False)


@pytest.fixture(autouse=True)
def _no_earlier_connection():
    """The engine tests leave one, which would answer whatever DOCKER_HOST says."""
    connect.cache_clear()
