"""Builds from a bundle on an empty engine, in a network namespace that has only loopback."""

import gzip
import json
import os
import shutil
from contextlib import contextmanager

import pytest

from support.cli import IMGBUILD, imgbuild
from support.projects import Project, built, compiling, package
from support.repositories import Repository, write_files
from support.services import docker, network_of_loopback, second_engine
from support.web import serving

PASSWORD = "a-password-that-must-stay-here"
PATCH = {"edit": "far.py", "find": "FIRST", "replace": "PATCHED"}


@contextmanager
def cut_off(store, cache):
    """Yields the options that run imgbuild there."""
    with network_of_loopback() as within, second_engine(store=store, within=within) as engine:
        yield {"program": (*within, *IMGBUILD), "env": engine.env | {"IMGBUILD_CACHE_DIR": str(cache)}}


def keys(run):
    return {name: one["key"] for name, one in run.named("artefacts").items() if "." not in name}


def saved(run):
    return [one["name"] for one in run.json["cells"][0]["artefacts"] if one["saved"]]


def largest_blob(bundle):
    return max((bundle / "blobs/sha256").iterdir(), key=lambda blob: blob.stat().st_size)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, small_toolchain):
    """A project with a private repository, a submodule, a cherry-pick, an input and apt packages; and its bundle."""
    folder = tmp_path_factory.mktemp("bundled")
    with serving(folder / "web") as web:
        inner, far = Repository(web, "inner"), Repository(web, "far")
        submodules = {"inner": (inner.url, inner.commit({"inner.h": "int inner;\n"}))}
        pinned = far.commit(package("far", code="WORD = 'FIRST'\n", dependencies=["six"]), submodules)
        pick = far.commit({"picked.h": "int picked;\n"})
        write_files(web.root, {"data.txt": "data"})
        web.login = ("me", PASSWORD)
        write_files(folder, {"netrc": f"machine 127.0.0.1 login me password {PASSWORD}\n"})
        project = Project(folder / "project")
        build = compiling("cat inner/inner.h picked.h /inputs/data/data.txt && which bc", apt=["bc"])
        inputs = {"data": {"url": f"{web.url}/data.txt"}}
        project.pin("far", pinned, git=far.url, patches=[{"cherry_pick": pick}], inputs=inputs, build=build)
        project.add("near")
        options = ["--netrc", folder / "netrc", "-o", bundle := folder / "bundle"]
        assert "far.downloads" in saved(project("bundle", *options))
        yield project, bundle, options, web


@pytest.mark.slow
@pytest.mark.parametrize("store", ["classic", "containerd"])
def test_it_gives_the_same_keys_also_after_a_patch_and_brings_its_lock(store, prepared, tmp_path):
    connected, bundle, *_ = prepared
    project = Project(shutil.copytree(connected.folder, tmp_path / "project"))
    project.stack, project.components = connected.stack, json.loads(json.dumps(connected.components))
    (project.folder / "imgbuild.lock").unlink()
    with cut_off(store, tmp_path / "cache") as there:
        first = project("build", "--bundle", bundle, **there)
        assert (keys(first), built(first)) == (keys(connected("plan")), ["far", "near"])
        assert first.named("artefacts")["toolchain"]["reason"] == "loaded from the bundle"
        project.components["far"]["patches"].append(PATCH)
        second = project("build", "--bundle", bundle, **there)
        assert built(second) == ["far"]
        show = ["run", "--rm", second.json["image"], "python", "-c", "import far, six; print(far.WORD)"]
        assert docker(*show, env=there["env"]) == "PATCHED"


def test_saving_again_fetches_only_what_changed_and_mends_damage(prepared):
    project, bundle, options, web = prepared
    web.requests.clear()
    assert (saved(project("bundle", *options)), web.requests) == ([], [])
    blobs = sorted((bundle / "blobs/sha256").iterdir())
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(project.components, "near", project.components["near"] | {"build": {"apt": ["bc"]}})
        assert (saved(project("bundle", *options)), web.requests) == (["near.downloads"], [])
    largest_blob(bundle).unlink()
    assert "toolchain" in saved(project("bundle", *options))
    assert sorted((bundle / "blobs/sha256").iterdir()) == blobs


@pytest.mark.slow
def test_it_holds_no_credential(prepared):
    for file in (file for file in prepared[1].rglob("*") if file.is_file()):
        content = file.read_bytes()
        assert PASSWORD.encode() not in (gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)


def flip(bundle):
    content = bytearray((blob := largest_blob(bundle)).read_bytes())
    content[1000] ^= 1
    blob.unlink()
    blob.write_bytes(content)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda bundle: largest_blob(bundle).unlink(), "toolchain: {blob} is missing"),
        (flip, "toolchain: {blob} does not match its checksum"),
        (lambda bundle: (bundle / "index.json").unlink(), "is no bundle, or lacks its index.json"),
    ],
)
def test_a_damaged_one_is_refused_before_anything_is_built(harm, message, prepared, tmp_path):
    project, whole, *_ = prepared
    blob = largest_blob(bundle := shutil.copytree(whole, tmp_path / "bundle", copy_function=os.link))
    harm(bundle)
    run = project("build", "--bundle", bundle, expect=2)
    assert (message.format(blob=blob) in run.stderr, run.json.get("artefacts", [])) == (True, [])


def test_one_for_another_recipe_is_refused_and_so_is_a_folder_of_other_files(prepared, monkeypatch):
    project, bundle, *_ = prepared
    assert (
        "toolchain cannot be built without"
        in project("build", "--bundle", bundle, "--rebuild=toolchain", expect=2).stderr
    )
    assert "holds other files" in project("bundle", "-o", project.folder, expect=2).stderr
    monkeypatch.setitem(project.stack, "apt", ["bc"])
    assert "lacks python-packages for this matrix" in project("build", "--bundle", bundle, expect=2).stderr


@pytest.mark.slow
def test_starter(starter_build, tmp_path):
    folder, connected = starter_build
    imgbuild("bundle", "starter", "--arch", "gfx950", "-o", bundle := tmp_path / "bundle", cwd=folder)
    with cut_off("containerd", tmp_path / "cache") as there:
        run = imgbuild("build", "starter", "--arch", "gfx950", "--bundle", bundle, "--json", cwd=tmp_path, **there)
    assert keys(run) == keys(connected)
    assert [one["status"] for one in run.json["checks"]] == [one["status"] for one in connected.json["checks"]]
