"""What a reference GRPO run is given, and what it records."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The defaults suit the tiny model."""

    model: str | None = None
    seed: int = 0
    steps: int = 50
    # Most seeds get here within half the steps, and stop.
    enough_reward: float = 0.75
    prompts_per_step: int = 12
    group_size: int = 8
    completion_tokens: int = 2
    # From the second update on a batch the policy has moved, and clipping has an effect.
    updates_per_step: int = 2
    clip: float = 0.2
    learning_rate: float = 2e-3
    held_out_prompts: int = 64


@dataclass(frozen=True)
class TrainingRecord:
    device: str
    losses: list[float]
    gradient_norms: list[float]
    logprob_gap: float
    weight_change: float
    held_out_before: float
    held_out_after: float
