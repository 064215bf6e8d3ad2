from dataclasses import replace
from math import inf, nan

import pytest

from probes import accuracy, all_reduce, device_arch, megatron_step, vllm_generate
from probes.megatron_step import Step

TOKENS = list(range(vllm_generate.NEW_TOKENS))
GENERATION = vllm_generate.Generation(
    TOKENS, logprob_gap=0.02, freed_mib=[4250, 4250], tokens_after_waking=[TOKENS] * 2
)


def faults(verdict):
    return verdict.detail.split(" (")[0] if verdict.status == "fail" else None


@pytest.mark.parametrize(
    ("gpus", "disguised", "fault"),
    [
        (["gfx942", "gfx950"], False, None),
        ([], False, "torch sees no GPU"),
        (["gfx950", "gfx90a", "gfx90a"], False, "the image has no code for gfx90a"),
        (["gfx942"], True, "HSA_OVERRIDE_GFX_VERSION hides the real arch"),
    ],
)
def test_device_arch(gpus, disguised, fault):
    assert faults(device_arch.judge(gpus, ["gfx942", "gfx950"], disguised=disguised)) == fault


@pytest.mark.parametrize(
    ("arch", "name", "status"),
    [
        ("gfx950", "AMD Instinct MI355X", "pass"),
        ("gfx950", "", "warn"),
        ("gfx950", "AMD Radeon Graphics", "warn"),
        ("gfx942", "", "fail"),
    ],
)
def test_a_gpu_without_a_name_of_its_own_is_a_warning(arch, name, status):
    assert device_arch.judge([arch], ["gfx950"], disguised=False, names=[name]).status == status


@pytest.mark.parametrize(("error", "fault"), [(0.004, None), (0.3, "dq is off by 3.0e-01"), (nan, "dq is off by nan")])
def test_accuracy(error, fault):
    assert faults(accuracy.judge({"output": 0.001, "dq": error})) == fault


@pytest.mark.parametrize(
    ("wrong", "fault"),
    [({0: 0, 1: 0}, None), ({0: 0, 1: 7}, "rank 1 has 7 wrong sums"), ({1: 0}, "rank 0 did not report")],
)
def test_all_reduce(wrong, fault):
    seen = {rank: all_reduce.Seen(count, 1, "host") for rank, count in wrong.items()}
    assert faults(all_reduce.judge(seen, 2, "nccl", {})) == fault


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({}, None),
        ({"tokens": [1], "tokens_after_waking": [[1]]}, "expected 16 tokens"),
        ({"logprob_gap": nan}, "log-probabilities disagree with transformers"),
        ({"freed_mib": [4250, 160]}, "sleep did not free the cache"),
        ({"tokens_after_waking": [TOKENS, TOKENS[::-1]]}, "output changed after waking"),
    ],
)
def test_vllm(change, fault):
    assert faults(vllm_generate.judge(replace(GENERATION, **change))) == fault


@pytest.mark.parametrize(
    ("last", "fault"),
    [
        (Step(4.0, 1.0, applied=True), None),
        (Step(5.6, 1.0, applied=True), "loss did not fall"),
        (Step(nan, 1.0, applied=True), "loss is not finite; loss did not fall"),
        (Step(4.0, 0.0, applied=True), "gradients are zero or not finite"),
        (Step(4.0, inf, applied=True), "gradients are zero or not finite"),
        (Step(4.0, 1.0, applied=False), "the optimizer skipped a step"),
    ],
)
def test_megatron(last, fault):
    assert faults(megatron_step.judge([Step(5.6, 2.0, applied=True), last])) == fault
