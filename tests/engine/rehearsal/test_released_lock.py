"""The first release's own code locks the `verl` rehearsal, and today's builds it from that lock."""

import json
import subprocess
from pathlib import Path

import pytest

from support.cli import IMGBUILD, REPOSITORY
from support.rehearsal.base import serve_ccache
from support.services import docker

pytestmark = pytest.mark.extended

FIRST_RELEASE = "35ebdbe"


@pytest.fixture
def first_release(tmp_path):
    """Its command line, from this clone's history."""
    tree = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=REPOSITORY, capture_output=True)
    if tree.returncode:
        pytest.skip("this clone's history lacks the first release")
    subprocess.run(["tar", "--extract", "--directory", tmp_path], input=tree.stdout, check=True)
    return ("env", f"PYTHONPATH={tmp_path}/builder", *IMGBUILD)


def pins_in(path: Path):
    """Each commit, checksum, digest and package version, by its slot or package."""
    pins = {}
    for slot, entry in json.loads(path.read_text())["stacks"]["verl/rocm7.0.2"].items():
        pins |= {(slot, key): entry[key] for key in ("commit", "sha256", "digest") if key in entry}
        pins |= {(slot, name): package["version"] for name, package in entry.get("packages", {}).items()}
    return pins


@pytest.mark.usefixtures("verl_rehearsal")
def test_it_builds_with_locked_and_keeps_its_pins_when_it_is_locked_again(
    verl_upstream, first_release, tag, monkeypatch
):
    serve_ccache(verl_upstream, "4.11.3")
    verl_upstream.index.add("mbridge", "0.15.1")
    lock = verl_upstream.folder / "released/imgbuild.lock"
    with monkeypatch.context() as shipped_pin:
        shipped_pin.delitem(verl_upstream.pins, "mbridge")
        verl_upstream("lock", "verl", folder="released", program=first_release)
        written, before = lock.read_bytes(), pins_in(lock)
        run = verl_upstream("build", "verl", "--locked", "--rebuild=flash-attn", "-t", tag, folder="released")
    assert "was locked by an earlier imgbuild" in run.stderr
    assert lock.read_bytes() == written
    manifest = json.loads(docker("run", "--rm", "--network=none", tag, "cat", "/opt/imgbuild/manifest.json"))
    assert manifest["lock"] == json.loads(written)["stacks"]["verl/rocm7.0.2"]

    verl_upstream.index.add("accelerate", "99.0")
    verl_upstream("lock", "verl", folder="released")
    after = pins_in(lock)
    moved = {pin for pin in before if after.get(pin) != before[pin]}
    assert moved == {("build-tools/ccache", "sha256"), ("image/python", "mbridge")}
    assert after["image/python", "transferqueue"] == "0.1.8"
