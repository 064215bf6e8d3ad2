"""vLLM generates what transformers expects, gives its memory back when it sleeps, and is the same after waking."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import machine
from .verdict import Verdict, decide, report

CACHE_MIB = 4096
NEW_TOKENS = 16
_PROMPT = list(range(10, 30))
_SLEEPS = 3
# vLLM computes in bfloat16 and the reference in float32.
_LOGPROB_TOLERANCE = 0.1


@dataclass(frozen=True)
class Generation:
    tokens: list[int]
    logprob_gap: float
    freed_mib: list[float]  # by each sleep
    tokens_after_waking: list[list[int]]


def judge(record: Generation) -> Verdict:
    freed = min(record.freed_mib)
    return decide(
        f"{len(record.tokens)} tokens, log-probability gap {record.logprob_gap:.1e}, "
        f"{len(record.freed_mib)} sleeps freed at least {freed:.0f} MiB with a cache of {CACHE_MIB} MiB",
        {
            f"expected {NEW_TOKENS} tokens": len(record.tokens) != NEW_TOKENS,
            "log-probabilities disagree with transformers": not record.logprob_gap <= _LOGPROB_TOLERANCE,
            "sleep did not free the cache": freed < 0.9 * CACHE_MIB,
            "output changed after waking": any(tokens != record.tokens for tokens in record.tokens_after_waking),
        },
        {"logprob_gap": record.logprob_gap, "freed_mib": freed},
    )


def gap_to_transformers(folder: str, tokens: Sequence[int], logprobs: Sequence[float]) -> float:
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(folder).float()
    with torch.no_grad():
        logits = model(torch.tensor([[*_PROMPT, *tokens]])).logits[0, len(_PROMPT) - 1 : -1]
    expected = logits.log_softmax(dim=-1)[torch.arange(len(tokens)), torch.tensor(tokens)]
    return float((expected - torch.tensor(logprobs)).abs().max())


def exercise(folder: str) -> Generation:
    from vllm import LLM, SamplingParams

    engine = LLM(
        folder,
        enable_sleep_mode=True,
        kv_cache_memory_bytes=CACHE_MIB * machine.MIB,
        # With the cache's size given, this is only how much of the GPU must be free at the start.
        gpu_memory_utilization=0.3,
        # A cached prefix would change the order of the arithmetic between the runs that are compared.
        enable_prefix_caching=False,
        enforce_eager=True,
    )
    greedy = SamplingParams(max_tokens=NEW_TOKENS, temperature=0, ignore_eos=True, logprobs=1)

    def generate() -> Any:
        return engine.generate({"prompt_token_ids": _PROMPT}, greedy, use_tqdm=False)[0].outputs[0]

    first = generate()
    tokens = list(first.token_ids)
    logprobs = [candidates[token].logprob for token, candidates in zip(tokens, first.logprobs, strict=True)]
    freed, later = [], []
    for _ in range(_SLEEPS):
        awake = machine.used_gpu_mib()
        engine.sleep(level=1)
        freed.append(awake - machine.used_gpu_mib())
        engine.wake_up()
        later.append(list(generate().token_ids))
    return Generation(tokens, gap_to_transformers(folder, tokens, logprobs), freed, later)


def probe() -> Verdict:
    machine.stay_offline()
    from .tiny_model import save_for_serving

    with TemporaryDirectory() as folder:
        save_for_serving(Path(folder))
        return judge(exercise(folder))


if __name__ == "__main__":
    report(probe)
