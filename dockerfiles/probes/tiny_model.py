"""A Llama with random weights and one token per character, so that no check needs a download."""

from pathlib import Path
from string import printable
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

_SPECIAL_TOKENS = {"pad_token": "<pad>", "eos_token": "<eos>", "unk_token": "<unk>"}
_CHAT_TEMPLATE = "{% for message in messages %}{{ message['content'] }}{% endfor %}"
# Every attention backend has kernels for this size.
_HEAD_SIZE = 64
_CONTEXT_LENGTH = 256


def make(alphabet: str, *, heads: int, layers: int) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    vocabulary = {token: index for index, token in enumerate([*_SPECIAL_TOKENS.values(), *alphabet])}
    characters = Tokenizer(models.BPE(vocabulary, merges=[], unk_token=_SPECIAL_TOKENS["unk_token"]))
    characters.decoder = decoders.Fuse()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=characters,
        chat_template=_CHAT_TEMPLATE,
        model_input_names=["input_ids", "attention_mask"],
        **_SPECIAL_TOKENS,
    )
    config = LlamaConfig(
        vocab_size=len(vocabulary),
        hidden_size=heads * _HEAD_SIZE,
        intermediate_size=2 * heads * _HEAD_SIZE,
        num_attention_heads=heads,
        num_hidden_layers=layers,
        max_position_embeddings=_CONTEXT_LENGTH,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    return LlamaForCausalLM(config), tokenizer


def save_for_serving(folder: Path, *, heads: int = 16, layers: int = 8) -> None:
    """Writes a bfloat16 model. By default it has 160 MiB, so that a leaked copy shows in the GPU's free memory."""
    torch.manual_seed(0)
    model, tokenizer = make(printable, heads=heads, layers=layers)
    model.bfloat16().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
