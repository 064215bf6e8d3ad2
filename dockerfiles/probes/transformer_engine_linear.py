"""TransformerEngine's linear layer is correct, and TransformerEngine accepts the image's Flash Attention."""

from importlib.util import find_spec

from . import accuracy
from .verdict import Verdict, report

_FEATURES = 256


def probe(device: str = "cuda") -> Verdict:
    import torch
    from transformer_engine.pytorch import Linear
    from transformer_engine.pytorch.attention.dot_product_attention.utils import FlashAttentionUtils

    torch.manual_seed(0)
    layer = Linear(_FEATURES, _FEATURES, bias=True, params_dtype=torch.bfloat16, device=device)
    # The bias starts at zero, which would hide a kernel that drops it.
    torch.nn.init.normal_(layer.bias)
    x = torch.randn(32, _FEATURES, dtype=torch.bfloat16, device=device, requires_grad=True)
    errors = accuracy.measure(
        "linear", lambda x, *_: layer(x), torch.nn.functional.linear, x=x, weight=layer.weight, bias=layer.bias
    )
    # Outside its range of versions, TransformerEngine only switches that backend off.
    refused = find_spec("flash_attn") is not None and not FlashAttentionUtils.is_installed
    return accuracy.judge(errors, {f"TransformerEngine refuses flash-attn {FlashAttentionUtils.version}": refused})


if __name__ == "__main__":
    report(probe)
