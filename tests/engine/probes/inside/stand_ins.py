"""Stand-ins for the GPU libraries, computing on the CPU. Each has upstream's signature and can be given a fault."""

import os
import sys
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import torch
from transformers import AutoModelForCausalLM


@contextmanager
def installed(modules):
    for name, members in modules.items():
        sys.modules[name] = SimpleNamespace(__spec__=ModuleSpec(name, None), **members)
    try:
        with patch.dict(os.environ):
            yield
    finally:
        for name in modules:
            del sys.modules[name]


def flash_attn(fault, choice=None):
    def flash_attn_with_kvcache(q, k_cache, v_cache):
        return torch.empty_like(q) if fault == "returns what it lacks" else flash_attn_func(q, k_cache, v_cache)

    def flash_attn_func(q, k, v, dropout_p=0.0, softmax_scale=None, causal=False, alibi_slopes=None):
        is_chosen = q.dtype == torch.float16 and q.shape[-1] <= 128 and not dropout_p and alibi_slopes is None
        if choice and not is_chosen:
            raise RuntimeError(f"It was built with the kernel choice {choice['name']}")
        scores = torch.einsum("bqhd,bkhd->bhqk", q.float(), k.float()) / q.shape[-1] ** 0.5
        if causal and fault != "sees the future":
            scores = scores + torch.full(scores.shape[-2:], -torch.inf).triu(1)
        if fault == "halves a gradient":
            v = (v + v.detach()) / 2
        return torch.einsum("bhqk,bkhd->bqhd", scores.softmax(-1).to(v.dtype), v)

    def flash_attn_varlen_func(q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, causal=False):
        assert cu_seqlens_q.dtype == cu_seqlens_k.dtype == torch.int32
        assert max_seqlen_q == max_seqlen_k == cu_seqlens_q.diff().max()
        bounds = [0, len(q)] if fault == "ignores boundaries" else cu_seqlens_q.tolist()
        parts = [flash_attn_func(*(x[None, a:b] for x in (q, k, v)), causal=causal)[0] for a, b in pairwise(bounds)]
        return torch.cat(parts)

    functions = {one.__name__: one for one in (flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache)}
    return {"flash_attn": functions} | ({} if fault == "no extension" else {"flash_attn_2_cuda": {}})


def transformer_engine(fault):
    class Linear(torch.nn.Linear):
        def __init__(self, in_features, out_features, *, bias, params_dtype, device):
            super().__init__(in_features, out_features, bias, device, params_dtype)
            torch.nn.init.zeros_(self.bias)

        def forward(self, x):
            return super().forward(x) - (self.bias.detach() if fault == "drops the bias" else 0)

    utilities = SimpleNamespace(is_installed=fault != "refuses flash-attn", version="2.8.4")
    return {
        "flash_attn": {},
        "transformer_engine.pytorch": {"Linear": Linear},
        "transformer_engine.pytorch.attention.dot_product_attention.utils": {"FlashAttentionUtils": utilities},
    }


def aiter(fault):
    def silu_and_mul(out, x):
        if fault != "compiles nothing":
            Path(os.environ["AITER_JIT_DIR"], "module_activation.so").touch()
        if fault != "writes nothing":
            half = out.shape[-1]
            out.copy_(torch.nn.functional.silu(x[:, :half]) * x[:, half:])

    return {
        "aiter": {"silu_and_mul": silu_and_mul},
        "aiter.jit.utils.chip_info": {"get_gfx": lambda: "gfx950" if fault == "wrong arch" else "gfx942"},
    }


def vllm(fault, gpu):
    class LLM:
        def __init__(self, model, *, kv_cache_memory_bytes, **_):
            self.model = AutoModelForCausalLM.from_pretrained(model).bfloat16()
            gpu.used_mib = self.cache_mib = kv_cache_memory_bytes / 2**20
            if fault == "wrong arithmetic":
                self.model.lm_head.weight.data *= 2

        def generate(self, prompt, sampling, use_tqdm):
            tokens, logprobs = list(prompt["prompt_token_ids"]), []
            for _ in range(sampling.max_tokens):
                logprob, token = self.model(torch.tensor([tokens])).logits[0, -1].float().log_softmax(-1).max(-1)
                tokens.append(token.item())
                logprobs.append({token.item(): SimpleNamespace(logprob=logprob.item())})
            completion = SimpleNamespace(token_ids=tokens[-sampling.max_tokens :], logprobs=logprobs)
            return [SimpleNamespace(outputs=[completion])]

        def sleep(self, level):
            if fault != "keeps its memory":
                gpu.used_mib = 0

        def wake_up(self):
            gpu.used_mib = self.cache_mib
            if fault == "loses its weights":
                self.model.lm_head.weight.data.zero_()

    return {"vllm": {"LLM": LLM, "SamplingParams": SimpleNamespace}}
