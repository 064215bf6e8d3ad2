"""Megatron Core trains a small GPT on TransformerEngine's layers, with its own gradient buffers and optimizer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

from . import machine
from .verdict import Verdict, decide, report

_STEPS = 3
_VOCABULARY, _BATCH, _LENGTH = 256, 2, 64
_LEAST_LOSS_FALL = 0.1


@dataclass(frozen=True)
class Step:
    loss: float
    gradient_norm: float
    applied: bool


def judge(steps: Sequence[Step]) -> Verdict:
    """Every step sees the same batch, so the loss falls if the updates are right."""
    first, last = steps[0].loss, steps[-1].loss
    return decide(
        f"{len(steps)} steps, loss {first:.2f} to {last:.2f}",
        {
            "loss is not finite": not all(math.isfinite(step.loss) for step in steps),
            "gradients are zero or not finite": not all(0 < step.gradient_norm < math.inf for step in steps),
            "the optimizer skipped a step": not all(step.applied for step in steps),
            "loss did not fall": not first - last >= _LEAST_LOSS_FALL,
        },
        {"first_loss": first, "last_loss": last},
    )


def build_model(device: str) -> Any:
    import torch
    from megatron.core.distributed import DistributedDataParallel, DistributedDataParallelConfig
    from megatron.core.models.gpt import GPTModel, gpt_layer_specs
    from megatron.core.transformer import TransformerConfig
    from megatron.core.transformer.enums import AttnBackend
    from megatron.core.transformer.module import Float16Module

    config = TransformerConfig(
        num_layers=2,
        hidden_size=256,
        num_attention_heads=4,
        hidden_dropout=0.0,
        attention_dropout=0.0,
        bf16=True,
        params_dtype=torch.bfloat16,
        attention_backend=AttnBackend.flash,  # as verl sets it
    )
    model = GPTModel(config, gpt_layer_specs.get_gpt_layer_with_transformer_engine_spec(), _VOCABULARY, _LENGTH)
    return DistributedDataParallel(config, DistributedDataParallelConfig(), Float16Module(config, model.to(device)))


def train(device: str) -> list[Step]:
    import torch
    from megatron.core import parallel_state, tensor_parallel
    from megatron.core.optimizer import OptimizerConfig, get_megatron_optimizer

    parallel_state.initialize_model_parallel()
    torch.manual_seed(0)
    tensor_parallel.model_parallel_cuda_manual_seed(0)
    model = build_model(device)
    optimizer = get_megatron_optimizer(OptimizerConfig(lr=1e-3, bf16=True, params_dtype=torch.bfloat16), [model])

    tokens = torch.randint(_VOCABULARY, (_BATCH, _LENGTH), device=device)
    positions = torch.arange(_LENGTH, device=device).expand_as(tokens)
    steps = []
    for _ in range(_STEPS):
        model.zero_grad_buffer()
        optimizer.zero_grad()
        loss = model(tokens, positions, attention_mask=None, labels=tokens.roll(-1, dims=1)).mean()
        loss.backward()
        model.finish_grad_sync()
        applied, gradient_norm, _ = optimizer.step()
        steps.append(Step(loss.item(), float(gradient_norm), applied))
    return steps


def probe(device: str = "cuda", backend: str = "nccl") -> Verdict:
    machine.stay_offline()
    from torch import distributed

    with TemporaryDirectory() as folder:
        distributed.init_process_group(backend, init_method=f"file://{folder}/store", rank=0, world_size=1)
        try:
            return judge(train(device))
        finally:
            distributed.destroy_process_group()


if __name__ == "__main__":
    report(probe)
