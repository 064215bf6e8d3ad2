"""A matrix of the first release, with the lock and the manifest of its build from sources on loopback."""

import json

from imgbuild.lock.files import LockFiles
from imgbuild.lock.format import read_lock, section_as_json
from imgbuild.manifest import parse_manifest
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select
from support.released import SAMPLES, lost


def cell():
    return select(Definitions(SAMPLES / "matrix.yaml"), Choice("mine"))


def test_the_matrix_means_what_it_meant():
    mine = cell()
    assert mine.pins == {"base": "debian:forky", "rocm": "7.0.2", "python": "3.14", "rollout": "pr/123", "ready": "2.0"}
    assert (mine.archs, mine.stack.pip, mine.stack.env) == (("gfx950",), ("team-rewards>=2",), {"TEAM": "training"})
    assert mine.stack.launch_env == {"NCCL_DEBUG": "WARN", "HSA_NO_SCRATCH_RECLAIM": None}
    assert mine.components["ready"].wheel.endswith("/ready-2.0-py3-none-any.whl")
    diff, edit = mine.components["rollout"].patches
    assert (diff.file.name, edit.find, edit.replace, edit.count) == ("fix.patch", "old", "new", 1)


def test_the_lock_loads_whole():
    path = SAMPLES / "imgbuild.lock"
    loaded = {label: section_as_json(section) for label, section in read_lock(path).items()}
    assert loaded == json.loads(path.read_text())["stacks"]


def test_the_lock_still_pins_the_matrixs_sources():
    resolution = LockFiles(SAMPLES / "imgbuild.lock").look_up(cell())
    assert set(map(str, resolution.entries)) >= {
        "base",
        "rollout",
        "ready",
        "rollout/build-requirements",
        "image/python",
    }


def test_the_manifest_loads_whole():
    text = (SAMPLES / "manifest.json").read_text()
    assert lost(json.loads(text), parse_manifest(text, image="the sample").model_dump(mode="json")) == []
