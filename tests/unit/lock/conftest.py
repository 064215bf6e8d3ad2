import json

import pytest

from imgbuild.sources.image import ImageEntry, ImageSource
from support.matrices import in_process
from support.packages import Index
from support.repositories import Repository


@pytest.fixture(autouse=True)
def _no_waiting(pauses, monkeypatch, tmp_path):
    monkeypatch.setenv("IMGBUILD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("IMGBUILD_CA_BUNDLE", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def repository(web):
    return Repository(web, "team/thing")


@pytest.fixture
def index(web, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    return Index(web)


@pytest.fixture
def run(project, index, monkeypatch):
    """Calls a command on the project. Resolving a base takes an engine, so that alone is a stand-in."""

    def stand_in(source, *_, **__):
        return ImageEntry(kind="image", request=source.digest, pin=source.reference, digest=f"sha256:{'0' * 64}")

    monkeypatch.setattr(ImageSource, "resolve", stand_in)
    monkeypatch.setenv("IMGBUILD_INDEX_URL", index.url)
    index.satisfy(["packaging", "setuptools", "uv>=0.9.8", "wheel"])

    def call(command, *args, **options):
        project.save()
        return in_process(command, "mine", "--json", "-f", project.folder / "matrix.yaml", *args, **options)

    return call


@pytest.fixture
def locked(project):
    """Reads the project's section of its lock."""
    return lambda: json.loads((project.folder / "imgbuild.lock").read_text())["stacks"]["mine/small"]
