"""The cache of compiled templates changes no result."""

import pytest

from support.cli import imgbuild


def rendered(folder, cache):
    imgbuild("render", "verl", "-o", "out", cwd=folder, env={"IMGBUILD_CACHE_DIR": str(cache)})
    return (folder / "out/Dockerfile").read_text()


@pytest.mark.parametrize("kept", [0, 16, 30, 100, None])
def test_a_cache_that_is_whole_or_cut_short(tmp_path, kept):
    first = rendered(tmp_path, tmp_path / "cache")
    files = list(tmp_path.glob("cache/templates/*/*"))
    assert files
    for file in files:
        file.write_bytes(file.read_bytes()[:kept])
    assert rendered(tmp_path, tmp_path / "cache") == first


def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "a file").touch()
    assert rendered(tmp_path, tmp_path / "a file") == rendered(tmp_path, tmp_path / "cache")
