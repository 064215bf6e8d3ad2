from dataclasses import replace

import pytest

from imgbuild.errors import UsageError
from imgbuild.host.gpus import find_gpus, gpu_vendors, mask_warnings, select_gpus
from support.hosts import add_pci_device, node_properties, stand_in_host

ROCR, HIP, CUDA = (f"{name}_VISIBLE_DEVICES" for name in ("ROCR", "HIP", "CUDA"))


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
        ({HIP: "all"}, None, list(range(8))),
        ({CUDA: "2,3"}, None, [2, 3]),
        ({CUDA: "2,3"}, "5", [5]),
        ({CUDA: "-1"}, None, []),
        ({CUDA: "2,3", HIP: "1"}, None, [1]),
        ({CUDA: "1", ROCR: "4,6"}, None, [6]),
        ({CUDA: "4,6", ROCR: "4,6"}, None, [4, 6]),
        ({CUDA: "1", HIP: "4,6", ROCR: "4,6"}, None, [4, 6]),
        ({"GPU_DEVICE_ORDINAL": "1"}, None, list(range(8))),
        # To HIP 7.2.4 an empty mask is not an unset one.
        ({CUDA: ""}, None, []),
        ({CUDA: "0", HIP: ""}, None, []),
    ],
)
def test_masks_stack(tmp_path, environ, choice, indexes):
    found = find_gpus(stand_in_host(tmp_path, "mi300x"))
    assert [gpu.index for gpu in select_gpus(found, environ, choice)] == indexes


UUIDS = ["GPU-a100000000000001", "GPU-a200000000000002", "GPU-b300000000000003", ""]


@pytest.fixture
def four(tmp_path):
    found = find_gpus(stand_in_host(tmp_path, "mi300x"))
    return [replace(gpu, uuid=uuid) for gpu, uuid in zip(found, UUIDS, strict=False)]


@pytest.mark.parametrize(
    ("mask", "by_rocr", "by_hip"),
    [
        ("2,0,", [2, 0], [2, 0]),
        ("0,1,2,3,4,5,6,7", [0, 1, 2, 3], [0, 1, 2, 3]),
        ("1,9,2", [1], [1]),
        ("1,,2", [1], [1]),
        ("1,1,2", [1], [1, 2]),
        ("1, 2", [1, 2], [1]),
        ("01,0x2,+3", [1, 2, 3], []),
        ('"1,2"', [], [1, 2]),
        ("GPU-b,0", [2, 0], [2, 0]),
        ("gpu-A2", [1], []),
        ("GPU-a", [], [0]),
        ("GPU-", [], [0]),
        ("GPU-a1000000000000010", [], []),
    ],
)
def test_a_hosts_mask_is_read_as_rocm_reads_it(four, mask, by_rocr, by_hip):
    for variable, indexes in {ROCR: by_rocr, HIP: by_hip, CUDA: by_hip}.items():
        assert [gpu.index for gpu in select_gpus(four, {variable: mask})] == indexes, variable


@pytest.mark.parametrize(
    ("variable", "mask", "warning"),
    [
        (ROCR, "0,1,2,3,4,5", "leaves 4 of 4 GPUs: there is no GPU '4', so the list ends there"),
        (ROCR, "1,1,2", "leaves 1 of 4 GPUs: GPU '1' is named twice, so the list ends there"),
        (HIP, "1,1,2", "leaves 2 of 4 GPUs: GPU '1' is named twice"),
        (HIP, "1,", "leaves 1 of 4 GPUs: it ends with a comma"),
        (CUDA, "all", "hides every GPU: there is no GPU 'all', so the list ends there"),
        (CUDA, "", "hides every GPU"),
    ],
)
def test_a_flawed_mask_draws_a_warning_that_names_it(four, variable, mask, warning):
    assert mask_warnings(four, {variable: mask}) == [f"{variable}='{mask}' {warning}"]


def test_a_mask_that_is_sound_or_not_in_force_draws_no_warning(four):
    assert not mask_warnings(four, {ROCR: "GPU-b,0", HIP: "1", CUDA: "9"})
    assert not mask_warnings(four, {HIP: "9"}, "0")
    assert not mask_warnings([], {ROCR: "9"})


def test_a_choice_of_a_uuid_that_partitions_share_is_refused(four):
    assert select_gpus(four, {}, UUIDS[1]) == [four[1]]
    with pytest.raises(UsageError, match="2 GPUs share the UUID"):
        select_gpus([four[1], replace(four[2], uuid=UUIDS[1])], {}, UUIDS[1])


@pytest.mark.parametrize("choice", ["2", "0,", "first", "0-1"])
def test_a_choice_outside_the_allocation_is_refused(tmp_path, choice):
    found = find_gpus(stand_in_host(tmp_path, "mi300x"))
    with pytest.raises(UsageError, match=r"--gpus: there is no GPU .*\nChoose from: 0, 1\."):
        select_gpus(found, {"ROCR_VISIBLE_DEVICES": "4,6"}, choice)


def test_without_gpus_a_stray_mask_is_ignored_but_a_request_is_refused():
    assert select_gpus([], {"ROCR_VISIBLE_DEVICES": "0"}) == []
    with pytest.raises(UsageError, match="No AMD GPU"):
        select_gpus([], {}, "0")
