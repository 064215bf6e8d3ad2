"""Flash Attention's compiled kernels agree with plain attention: forward and backward, batched and packed.

Where a stack has chosen kernels, each chosen type and head size is tried, and a call outside the choice must fail.
"""

import json
from collections.abc import Iterator
from importlib import import_module
from itertools import accumulate, product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import accuracy
from .verdict import Verdict, report

if TYPE_CHECKING:
    from torch import Tensor

MANIFEST = Path("/opt/imgbuild/manifest.json")
_HEADS, _USUAL_SIZE, _LARGEST_SIZE = 4, 64, 256
_TYPES = {"bf16": "bfloat16", "fp16": "float16"}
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


def read_choice() -> dict[str, Any] | None:
    components = json.loads(MANIFEST.read_bytes())["components"] if MANIFEST.exists() else {}
    kernels: dict[str, Any] | None = components.get("flash-attn", {}).get("kernels")
    return kernels if kernels and kernels["name"] != "all" else None


def random_qkv(tokens: tuple[int, ...], kind: str, size: int, device: str) -> dict[str, "Tensor"]:
    import torch

    settings = {"dtype": getattr(torch, _TYPES[kind]), "device": device, "requires_grad": True}
    return {name: torch.randn((*tokens, _HEADS, size), **settings) for name in "qkv"}


def measure(kind: str, size: int, device: str, label: str) -> dict[str, float]:
    import torch
    from flash_attn import flash_attn_func, flash_attn_varlen_func

    offsets = torch.tensor([0, *accumulate(_PACKED_LENGTHS)], dtype=torch.int32, device=device)
    longest = max(_PACKED_LENGTHS)
    batched = accuracy.measure(
        f"{label}batched",
        lambda *qkv: flash_attn_func(*qkv, causal=True),
        causal_attention,
        **random_qkv((2, 128), kind, size, device),
    )
    packed = accuracy.measure(
        f"{label}varlen",
        lambda *qkv: flash_attn_varlen_func(*qkv, offsets, offsets, longest, longest, causal=True),
        packed_causal_attention,
        **random_qkv((sum(_PACKED_LENGTHS),), kind, size, device),
    )
    return batched | packed


def calls_outside(choice: dict[str, Any], device: str) -> Iterator[tuple[str, str, int, dict[str, Any]]]:
    """Each as a function of flash_attn, a type, a head size and more arguments. A smaller head size would be padded."""
    import torch

    kind, size = choice["types"][0], max(choice["head_sizes"])
    shapes = [(other, size) for other in _TYPES if other not in choice["types"]]
    shapes += [(kind, _LARGEST_SIZE)] if size < _LARGEST_SIZE else []
    for shape in shapes:
        yield from ((function, *shape, {}) for function in ("flash_attn_func", "flash_attn_with_kvcache"))
    features = {"alibi": {"alibi_slopes": torch.ones(_HEADS, device=device)}, "dropout": {"dropout_p": 0.1}}
    for name in sorted(features.keys() - choice["features"]):
        yield "flash_attn_func", kind, size, features[name]


def is_refused(choice: dict[str, Any], function: str, qkv: dict[str, "Tensor"], more: dict[str, Any]) -> bool:
    try:
        getattr(import_module("flash_attn"), function)(*qkv.values(), **more)
    except RuntimeError as error:
        return f"kernel choice {choice['name']}" in str(error)
    return False


def probe(device: str = "cuda") -> Verdict:
    import torch

    # If its extension does not load, flash_attn only warns and falls back to Triton.
    import_module("flash_attn_2_cuda")
    torch.manual_seed(0)
    if not (choice := read_choice()):
        return accuracy.judge(measure("bf16", _USUAL_SIZE, device, ""))
    errors, faults = dict[str, float](), {}
    for kind, size in product(choice["types"], choice["head_sizes"]):
        errors |= measure(kind, size, device, f"{kind} d{size} ")
    for function, kind, size, more in calls_outside(choice, device):
        call = " ".join([function, kind, f"d{size}", *more])
        refused = is_refused(choice, function, random_qkv((2, 16), kind, size, device), more)
        faults[f"{call} raises no error that names the kernel choice"] = not refused
    return accuracy.judge(errors, faults)


if __name__ == "__main__":
    report(probe)
