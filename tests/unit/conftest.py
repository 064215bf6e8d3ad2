import pytest


@pytest.fixture(autouse=True)
def _no_mirrors(monkeypatch):
    """The engine tests set one for the whole session."""
    monkeypatch.delenv("IMGBUILD_MIRRORS", raising=False)
