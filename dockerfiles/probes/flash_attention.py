"""Flash Attention's compiled kernels agree with plain attention: forward and backward, batched and packed."""

from importlib import import_module
from itertools import accumulate
from typing import TYPE_CHECKING

from . import accuracy
from .verdict import Verdict, report

if TYPE_CHECKING:
    from torch import Tensor

_HEADS_AND_SIZE = (4, 64)
# Shorter than a tile, a whole tile, and a tile with a remainder.
_PACKED_LENGTHS = (17, 128, 150)


def causal_attention(q: "Tensor", k: "Tensor", v: "Tensor") -> "Tensor":
    """On tensors whose last dimensions are token, head and feature."""
    from torch.nn.functional import scaled_dot_product_attention

    return scaled_dot_product_attention(*(x.transpose(-3, -2) for x in (q, k, v)), is_causal=True).transpose(-3, -2)


def packed_causal_attention(*qkv: "Tensor") -> "Tensor":
    import torch

    sequences = zip(*(x.split(_PACKED_LENGTHS) for x in qkv), strict=True)
    return torch.cat([causal_attention(*sequence) for sequence in sequences])


def probe(device: str = "cuda") -> Verdict:
    import torch

    # If its extension does not load, flash_attn only warns and falls back to Triton.
    import_module("flash_attn_2_cuda")
    from flash_attn import flash_attn_func, flash_attn_varlen_func

    def random_qkv(*tokens: int) -> dict[str, "Tensor"]:
        shape = (*tokens, *_HEADS_AND_SIZE)
        return {name: torch.randn(shape, dtype=torch.bfloat16, device=device, requires_grad=True) for name in "qkv"}

    torch.manual_seed(0)
    offsets = torch.tensor([0, *accumulate(_PACKED_LENGTHS)], dtype=torch.int32, device=device)
    longest = max(_PACKED_LENGTHS)
    batched = accuracy.measure(
        "batched", lambda *qkv: flash_attn_func(*qkv, causal=True), causal_attention, **random_qkv(2, 128)
    )
    packed = accuracy.measure(
        "varlen",
        lambda *qkv: flash_attn_varlen_func(*qkv, offsets, offsets, longest, longest, causal=True),
        packed_causal_attention,
        **random_qkv(sum(_PACKED_LENGTHS)),
    )
    return accuracy.judge(batched | packed)


if __name__ == "__main__":
    report(probe)
