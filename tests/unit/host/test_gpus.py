import pytest

from imgbuild.errors import UsageError
from imgbuild.host.gpus import find_gpus, gpu_vendors, select_gpus
from support.hosts import add_pci_device, node_properties, stand_in_host


@pytest.mark.parametrize(
    ("host", "archs"),
    [
        ("mi300x", ["gfx942"] * 8),
        ("mi355x", ["gfx950"] * 8),
        ("mi250x", ["gfx90a"] * 2),
        ("strix-halo", ["gfx1151"]),
        ("cpu", []),
    ],
)
def test_archs_come_from_the_topology(tmp_path, host, archs):
    assert [gpu.arch for gpu in find_gpus(stand_in_host(tmp_path, host))] == archs


def test_node_10_follows_node_9(tmp_path):
    gpus = find_gpus(stand_in_host(tmp_path, "mi355x"))
    assert [(gpu.index, gpu.render_node) for gpu in gpus] == [(n, f"/dev/dri/renderD{128 + 8 * n}") for n in range(8)]


def test_a_gpu_that_cannot_be_read_gets_no_number(tmp_path):
    (stand_in_host(tmp_path, "mi250x") / node_properties(1)).unlink()
    assert [(gpu.index, gpu.render_node) for gpu in find_gpus(tmp_path)] == [(0, "/dev/dri/renderD136")]


def test_only_gpus_count_among_pci_devices(tmp_path):
    add_pci_device(tmp_path, 1, "0x10de", "0x030200")
    add_pci_device(tmp_path, 2, "0x10de", "0x068000")
    add_pci_device(tmp_path, 3, "0x1a03", "0x030000")
    assert gpu_vendors(tmp_path) == ["NVIDIA"]


@pytest.mark.parametrize(
    ("environ", "choice", "indexes"),
    [
        ({}, None, list(range(8))),
        ({}, "3, 0,3", [3, 0]),
        ({}, "none", []),
        ({"ROCR_VISIBLE_DEVICES": "4,6"}, None, [4, 6]),
        ({"ROCR_VISIBLE_DEVICES": "4,6"}, "all", [4, 6]),
        ({"ROCR_VISIBLE_DEVICES": "4,6"}, "1", [6]),
        ({"ROCR_VISIBLE_DEVICES": "4,6", "HIP_VISIBLE_DEVICES": "1"}, None, [6]),
        ({"ROCR_VISIBLE_DEVICES": "4,6", "HIP_VISIBLE_DEVICES": "4,6"}, None, [4, 6]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-000000000000abc5"}, None, [5]),
        ({"ROCR_VISIBLE_DEVICES": ""}, None, []),
        ({"HIP_VISIBLE_DEVICES": "2"}, None, [2]),
        ({"HIP_VISIBLE_DEVICES": "2"}, "5", [5]),
    ],
)
def test_masks_stack(tmp_path, environ, choice, indexes):
    found = find_gpus(stand_in_host(tmp_path, "mi300x"))
    assert [gpu.index for gpu in select_gpus(found, environ, choice)] == indexes


@pytest.mark.parametrize("choice", ["2", "0,", "first", "0-1"])
def test_a_choice_outside_the_allocation_is_refused(tmp_path, choice):
    found = find_gpus(stand_in_host(tmp_path, "mi300x"))
    with pytest.raises(UsageError, match=r"--gpus: there is no GPU .*\nChoose from: 0, 1\."):
        select_gpus(found, {"ROCR_VISIBLE_DEVICES": "4,6"}, choice)


def test_without_gpus_a_stray_mask_is_ignored_but_a_request_is_refused():
    assert select_gpus([], {"ROCR_VISIBLE_DEVICES": "0"}) == []
    with pytest.raises(UsageError, match="No AMD GPU"):
        select_gpus([], {}, "0")
