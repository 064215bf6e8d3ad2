"""The GPU probes on the CPU, against sound and faulty stand-ins."""

import json
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import stand_ins
import torch

from probes import aiter_kernel, all_reduce, flash_attention, machine, matmul, tiny_model, vllm_generate
from probes import transformer_engine_linear as linear
from probes.tiny_model import make
from probes.verdict import Verdict

torch.set_num_threads(1)


def run_matmul(fault):
    def without_last_term(a, b):
        return a[:, :-1] @ b[:-1]

    kernels = {None: torch.matmul, "drops a term": without_last_term, "NaN": lambda a, b: a @ b * torch.nan}
    with patch.object(torch, "matmul", kernels[fault]):
        return matmul.probe("cpu")


def run_all_reduce(fault):
    """Debian's torch has no gloo, so the two ranks run in turn and a stand-in adds the other's share."""
    seen = {}
    for rank in range(2):

        def add_other_rank(values, rank=rank):
            if not (fault and rank == 1):
                values += values / (rank + 1) * (2 - rank)

        with patch.object(torch.distributed, "all_reduce", add_other_rank):
            seen[rank] = all_reduce.Seen(*all_reduce.sum_with_others(rank, 2, "gloo"), "host")
    return all_reduce.judge(seen, 2, "gloo", {})


def run_flash_attn(fault):
    with stand_ins.installed(stand_ins.flash_attn(fault)):
        try:
            return flash_attention.probe("cpu")
        except ImportError as error:
            return Verdict("fail", str(error))


def run_chosen_flash_attn(fault):
    choice = {"name": "custom", "types": ["fp16"], "head_sizes": [32, 128], "features": []}
    with stand_ins.installed(stand_ins.flash_attn(fault, choice)), tempfile.NamedTemporaryFile("w") as manifest:
        print(json.dumps({"components": {"flash-attn": {"kernels": choice}}}), file=manifest, flush=True)
        with patch.object(flash_attention, "MANIFEST", Path(manifest.name)):
            return flash_attention.probe("cpu")


def run_transformer_engine(fault):
    with stand_ins.installed(stand_ins.transformer_engine(fault)):
        return linear.probe("cpu")


def run_aiter(fault):
    with stand_ins.installed(stand_ins.aiter(fault)), patch.object(machine, "gpu_archs", lambda: ["gfx942"]):
        return aiter_kernel.probe("cpu")


def run_vllm(fault):
    gpu = SimpleNamespace(used_mib=0)
    with (
        stand_ins.installed(stand_ins.vllm(fault, gpu)),
        patch.object(machine, "used_gpu_mib", lambda: gpu.used_mib),
        patch.object(tiny_model, "make", lambda alphabet, **_: make(alphabet, heads=1, layers=1)),
    ):
        return vllm_generate.probe()


_FAULTS = {
    run_matmul: ["drops a term", "NaN"],
    run_all_reduce: ["a rank gets nothing"],
    run_flash_attn: ["sees the future", "halves a gradient", "ignores boundaries", "no extension"],
    run_chosen_flash_attn: ["sees the future", "returns what it lacks"],
    run_transformer_engine: ["drops the bias", "refuses flash-attn"],
    run_aiter: ["writes nothing", "compiles nothing", "wrong arch"],
    run_vllm: ["wrong arithmetic", "keeps its memory", "loses its weights"],
}
SCENARIOS = {
    f"{run.__name__.removeprefix('run_')}: {fault or 'sound'}": partial(run, fault)
    for run, faults in _FAULTS.items()
    for fault in [None, *faults]
}
