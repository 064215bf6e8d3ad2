"""aiter compiles a kernel for this GPU with the image's own tools, and the kernel is correct."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from . import accuracy, machine
from .verdict import Verdict, report

if TYPE_CHECKING:
    from torch import Tensor

_ROWS, _FEATURES = 32, 1024


def gated_silu(x: "Tensor") -> "Tensor":
    gate, value = x.chunk(2, dim=-1)
    return gate * gate.sigmoid() * value


def probe(device: str = "cuda") -> Verdict:
    with TemporaryDirectory() as modules:
        # aiter looks for its modules here alone, so it compiles even one that the image holds prebuilt.
        os.environ["AITER_JIT_DIR"] = modules
        import aiter
        import torch
        from aiter.jit.utils.chip_info import get_gfx

        def kernel(x: "Tensor") -> "Tensor":
            output = x.new_zeros(_ROWS, _FEATURES)
            aiter.silu_and_mul(output, x)
            return output

        torch.manual_seed(0)
        x = torch.randn(_ROWS, 2 * _FEATURES, dtype=torch.bfloat16, device=device)
        errors = accuracy.measure("silu_and_mul", kernel, gated_silu, x=x)
        compiled = any(Path(modules).rglob("*.so"))
    # With several archs in GPU_ARCHS, aiter takes the last one whatever the hardware.
    assumed, real = get_gfx(), machine.gpu_archs()[0]
    return accuracy.judge(
        errors, {"aiter compiled nothing": not compiled, f"aiter takes this {real} for a {assumed}": assumed != real}
    )


if __name__ == "__main__":
    report(probe)
