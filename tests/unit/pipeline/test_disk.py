"""How much disk a build asks for, and where the engine keeps its images."""

import pytest

from imgbuild.engine.engine import EngineInfo
from imgbuild.lock.resolution import Resolution
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select
from imgbuild.pipeline.preflight import check_disk
from imgbuild.plan.plan import make_plan

CONTAINERD_STORE = [["driver-type", "io.containerd.snapshotter.v1"]]


@pytest.mark.parametrize(
    ("stack", "needs_toolchain", "statuses"),
    [
        ("verl", True, ["fail", "fail", "warn", "pass"]),
        ("verl", False, ["fail", "warn", "pass", "pass"]),
        ("starter", True, ["fail", "warn", "pass", "pass"]),
    ],
)
def test_only_what_cannot_fit_is_refused(stack, needs_toolchain, statuses):
    plan = make_plan(Resolution(select(Definitions(), Choice(stack))))
    found = [check_disk(plan, None, int(gib * 2**30), needs_toolchain=needs_toolchain) for gib in (0.2, 4, 50, 200)]
    assert [check.status for check in found] == statuses
    assert check_disk(plan, None, None, needs_toolchain=needs_toolchain).status == "not-run"


@pytest.mark.parametrize(
    ("store", "address", "folder"),
    [
        (CONTAINERD_STORE, "/run/containerd/containerd.sock", "/var/lib/containerd"),
        (CONTAINERD_STORE, "/run/docker/containerd/containerd.sock", "/data"),
        ([["Backing Filesystem", "extfs"]], "/run/containerd/containerd.sock", "/data"),
    ],
)
def test_the_systems_containerd_keeps_images_outside_the_data_root(store, address, folder):
    info = {"DockerRootDir": "/data", "DriverStatus": store, "Containerd": {"Address": address}}
    assert EngineInfo.of(info | {"Name": "builder", "NCPU": 8, "MemTotal": 1}).image_folder == folder
