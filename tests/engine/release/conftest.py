import pytest


@pytest.fixture(scope="session")
def mirror(registry):
    """Sends every question about Docker Hub to the tests' own registry."""
    return {"IMGBUILD_MIRRORS": f"docker.io/={registry}/hub/"}
