import os

import pytest

from imgbuild.engine.capacity import Capacity
from imgbuild.host import doctor
from imgbuild.host.gpus import find_gpus
from support.cli import imgbuild
from support.hosts import add_pci_device, stand_in_host, write

GIB = 1 << 30


@pytest.mark.parametrize(
    ("host", "detail"),
    [("mi300x", "8 x AMD gfx942"), ("mi355x", "8 x AMD gfx950"), ("strix-halo", "1 x AMD gfx1151")],
)
def test_amd_hosts(tmp_path, host, detail):
    gpus = find_gpus(stand_in_host(tmp_path, host))
    assert doctor.check_gpus(gpus, tmp_path).detail == detail
    assert doctor.check_devices(gpus, tmp_path).status == "pass"


@pytest.mark.parametrize(
    ("vendor", "detail"), [("0x10de", "1 x NVIDIA"), ("0x1002", "not loaded"), ("0x1a03", "no GPU")]
)
def test_other_hosts_only_draw_a_warning(tmp_path, vendor, detail):
    add_pci_device(tmp_path, 1, vendor, "0x030200")
    check = doctor.check_gpus([], tmp_path)
    assert check.status == "warn"
    assert detail in check.detail


def test_devices_that_are_denied_or_missing(tmp_path, monkeypatch):
    gpus = find_gpus(stand_in_host(tmp_path, "strix-halo"))
    # A stand-in for the kernel's answer, since root may open anything.
    monkeypatch.setattr(os, "access", lambda node, mode: node.name != "kfd")
    denied = doctor.check_devices(gpus, tmp_path)
    assert denied.status == "warn"
    assert denied.detail.startswith("you may not open /dev/kfd. ")
    (tmp_path / "dev/dri/renderD128").unlink()
    assert doctor.check_devices(gpus, tmp_path).status == "fail"


@pytest.mark.parametrize(
    ("environ", "status", "detail"),
    [
        ({"ROCR_VISIBLE_DEVICES": "1,2"}, "pass", "2 of 8"),
        ({"ROCR_VISIBLE_DEVICES": "9"}, "warn", "no GPU '9'"),
        ({"HIP_VISIBLE_DEVICES": "-1"}, "warn", "hides every GPU"),
        ({"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}, "warn", "HSA_OVERRIDE_GFX_VERSION"),
    ],
)
def test_variables(tmp_path, environ, status, detail):
    check = doctor.check_variables(find_gpus(stand_in_host(tmp_path, "mi300x")), environ)
    assert check.status == status
    assert detail in check.detail


@pytest.mark.parametrize(
    ("free", "status"), [(None, "not-run"), (GIB, "fail"), (50 * GIB, "warn"), (500 * GIB, "pass")]
)
def test_disk(free, status):
    assert doctor.check_disk(Capacity(8, 64 * GIB, "/data", free)).status == status


@pytest.mark.parametrize(("memory", "status"), [(1, "fail"), (8, "warn"), (16, "pass")])
def test_memory(memory, status):
    assert doctor.check_memory(Capacity(8, memory * GIB, "/data", None)).status == status


def test_a_left_over_jit_lock_is_listed(tmp_path, monkeypatch):
    monkeypatch.setenv("IMGBUILD_CACHE_DIR", str(tmp_path))
    assert doctor.check_jit_locks().status == "pass"
    write(tmp_path, f"jit/{os.uname().nodename}/0123/aiter/build/lock_module_rmsnorm")
    assert doctor.check_jit_locks().detail.endswith("build/lock_module_rmsnorm")


def test_without_an_engine_it_says_what_still_works(tmp_path):
    done = imgbuild("doctor", "--json", "--image", "a", env={"DOCKER_HOST": f"unix://{tmp_path}/none"}, expect=3)
    assert [done.named("checks")[name]["status"] for name in ("engine", "disk", "image")] == ["fail"] + ["not-run"] * 2
    assert "explain logs" in done.stderr
    assert "build images" not in done.stderr
