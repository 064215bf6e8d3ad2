"""vLLM's CPU worker, with plain torch in place of the kernels that it would have compiled."""

from itertools import pairwise

import torch
from torch import Tensor
from vllm import _custom_ops
from vllm.v1.worker.cpu_worker import CPUWorker

# A cache has the shape (blocks, heads, tokens of a block, features).
_TOKENS = 2


def map_slots(starts: Tensor, positions: Tensor, block_table: Tensor, slots: Tensor, block_size: int) -> None:
    """Writes the place in the cache of each new token."""
    requests = torch.repeat_interleave(starts.diff().long())
    positions = positions[: len(requests)]
    blocks = block_table[requests, positions // block_size].long()
    slots[: len(requests)] = blocks * block_size + positions % block_size


def store(
    keys: Tensor, values: Tensor, key_cache: Tensor, value_cache: Tensor, slots: Tensor, *_: object, **__: object
) -> None:
    for new, cache in ((keys, key_cache), (values, value_cache)):
        cache[slots // cache.shape[_TOKENS], :, slots % cache.shape[_TOKENS]] = new[: len(slots)]


def attend(
    *,
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    output: Tensor,
    query_start_loc: Tensor,
    seq_lens: Tensor,
    scale: float,
    block_table: Tensor,
    **_: object,
) -> None:
    """Causal attention of each request's new tokens over its own blocks of the cache."""
    spans = pairwise(query_start_loc.tolist())
    for (start, end), length, table_row in zip(spans, seq_lens.tolist(), block_table, strict=False):
        blocks = table_row[: (length - 1) // key_cache.shape[_TOKENS] + 1].long()
        keys, values = (cache[blocks].transpose(0, 1).flatten(1, 2)[:, :length] for cache in (key_cache, value_cache))
        visible = torch.ones(end - start, length, dtype=torch.bool).tril(length - (end - start))
        output[start:end] = torch.nn.functional.scaled_dot_product_attention(
            query[start:end].transpose(0, 1), keys, values, visible, scale=scale, enable_gqa=True
        ).transpose(0, 1)


torch.ops._C.init_cpu_memory_env = lambda numa_nodes: None
torch.ops._C.compute_slot_mapping_kernel_impl = map_slots
_custom_ops.cpu_attn_get_scheduler_metadata = lambda **_: None
_custom_ops.cpu_attn_reshape_and_cache = store
_custom_ops.cpu_attention_with_kv_cache = attend


class TorchWorker(CPUWorker):
    def init_device(self) -> None:
        super().init_device()
        self.device = torch.device("cpu")  # verl asks for it when it hands the weights over
