"""A short, real GRPO run that needs only torch and transformers."""

import argparse
import math
from pathlib import Path

from .grpo_record import Settings, TrainingRecord
from .verdict import Verdict, decide, report

_LOGPROB_TOLERANCE = 5e-3
# A policy that ignores the prompt earns about 1/5 at best, so only reading the prompt gains this much.
_LEAST_REWARD_RISE = 0.3


def settings_for(model: str | None, seed: int) -> Settings:
    if model is None:
        return Settings(seed=seed)
    if model.startswith(("/", ".")) and not Path(model).is_dir():
        raise FileNotFoundError(f"the container has no model folder {model}")
    # A few gentle steps show that a real model trains; they cannot show that it learns.
    return Settings(
        model,
        seed,
        steps=2,
        prompts_per_step=2,
        group_size=4,
        completion_tokens=8,
        learning_rate=1e-6,
        held_out_prompts=2,
    )


def judge(record: TrainingRecord, *, must_learn: bool) -> Verdict:
    rise = record.held_out_after - record.held_out_before
    return decide(
        f"{len(record.losses)} updates on {record.device}, "
        f"held-out reward {record.held_out_before:.2f} to {record.held_out_after:.2f}, "
        f"log-probability gap {record.logprob_gap:.1e}",
        {
            "loss is not finite": not all(map(math.isfinite, record.losses)),
            "gradients are not finite": not all(map(math.isfinite, record.gradient_norms)),
            "weights are not finite": not math.isfinite(record.weight_change),
            "weights did not change": record.weight_change == 0,
            "sampled and recomputed log-probabilities disagree": not record.logprob_gap <= _LOGPROB_TOLERANCE,
            "held-out reward did not rise": must_learn and not rise >= _LEAST_REWARD_RISE,
        },
        {
            "reward_before": record.held_out_before,
            "reward_after": record.held_out_after,
            "logprob_gap": record.logprob_gap,
            "weight_change": record.weight_change,
        },
    )


def probe(settings: Settings) -> Verdict:
    from .grpo_loop import train

    return judge(train(settings), must_learn=settings.model is None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a folder or a hub name; by default a tiny model is made on the spot")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    report(lambda: probe(settings_for(arguments.model, arguments.seed)))
