import json

import pytest

from probes.verdict import MARKER


@pytest.fixture(scope="module")
def verdicts(verdicts_of):
    return verdicts_of("gpu_scenarios")


@pytest.mark.parametrize(
    "probe", ["matmul", "all_reduce", "flash_attn", "chosen_flash_attn", "transformer_engine", "aiter", "vllm"]
)
def test_right_results_pass(verdicts, probe):
    verdict = verdicts[f"{probe}: sound"]
    assert verdict["status"] == "pass", verdict["detail"]


@pytest.mark.parametrize(
    ("scenario", "fault"),
    [
        ("matmul: drops a term", "float32 is off"),
        ("matmul: NaN", "float32 is off by nan"),
        ("all_reduce: a rank gets nothing", "rank 1 has"),
        ("flash_attn: sees the future", "batched is off"),
        ("flash_attn: halves a gradient", "batched dv is off"),
        ("flash_attn: ignores boundaries", "varlen is off"),
        ("flash_attn: no extension", "No module named 'flash_attn_2_cuda'"),
        ("chosen_flash_attn: sees the future", "fp16 d32 batched is off"),
        ("chosen_flash_attn: returns what it lacks", "flash_attn_with_kvcache bf16 d128 raises no error"),
        ("transformer_engine: drops the bias", "linear is off"),
        ("transformer_engine: refuses flash-attn", "TransformerEngine refuses flash-attn 2.8.4"),
        ("aiter: writes nothing", "silu_and_mul is off"),
        ("aiter: compiles nothing", "aiter compiled nothing"),
        ("aiter: wrong arch", "aiter takes this gfx942 for a gfx950"),
        ("vllm: wrong arithmetic", "log-probabilities disagree"),
        ("vllm: keeps its memory", "sleep did not free the cache"),
        ("vllm: loses its weights", "output changed after waking"),
    ],
)
def test_wrong_results_fail_for_that_reason(verdicts, scenario, fault):
    assert verdicts[scenario]["status"] == "fail"
    assert verdicts[scenario]["detail"].startswith(fault)


@pytest.mark.parametrize(
    ("command", "exit_code", "status"),
    [
        (["probes.device_arch", "gfx950"], 1, "fail"),
        (["probes.all_reduce"], 0, "not-run"),
    ],
)
def test_nothing_passes_without_a_gpu(python_in_image, command, exit_code, status):
    done = python_in_image("-m", *command)
    assert (done.exit_code, json.loads(done.stdout.split(MARKER)[1])["status"]) == (exit_code, status)
