"""verl's own trainer runs GRPO on one GPU, and does not leak its memory. The argument is the rollout engine."""

import math
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from . import machine, verl_job
from .memory_watch import FloorWatch, growth_per_step
from .training import EXCEPTION_LINE
from .verdict import Verdict, decide, report

LOSS = "actor/pg_loss"
GRADIENT = "actor/grad_norm"
# Of the token probabilities in the rollout and in the trainer. It collapses if the weights are not handed over.
CORRELATION = "training/rollout_actor_probs_pearson_corr"

_LEAST_CORRELATION = 0.9
# The optimizer's state and the allocators' pools appear in these steps.
_WARM_UP_STEPS = 3
# Well under one copy of the weights, the smallest thing that is handed over in every step.
_LEAK_MIB_PER_STEP = 64


@dataclass
class Record:
    exit_code: int = 0
    last_error: str = "no exception in its output"
    steps: list[dict[str, float]] = field(default_factory=list)
    floors_mib: list[float] = field(default_factory=list)  # the least GPU memory in use during each step


def judge(record: Record) -> Verdict:
    progress = f"{len(record.steps)} of {verl_job.STEPS} steps"
    if record.exit_code != 0:
        return Verdict("fail", f"verl exited with {record.exit_code} after {progress}: {record.last_error}")
    if len(record.steps) < verl_job.STEPS:
        return Verdict("fail", f"verl logged only {progress}")
    if absent := [name for name in (LOSS, GRADIENT, CORRELATION) if any(name not in step for step in record.steps)]:
        return Verdict("fail", f"verl did not log {', '.join(absent)}")

    losses, norms, correlations = ([step[name] for step in record.steps] for name in (LOSS, GRADIENT, CORRELATION))
    growth = growth_per_step(record.floors_mib[_WARM_UP_STEPS:])
    return decide(
        f"{progress}, rollout correlation {min(correlations):.3f}, GPU memory {growth:+.0f} MiB per step",
        {
            "loss is not finite": not all(map(math.isfinite, losses)),
            "gradients are not finite": not all(map(math.isfinite, norms)),
            "every gradient is zero": not any(norms),
            "the rollout and the trainer disagree": not all(value >= _LEAST_CORRELATION for value in correlations),
            "GPU memory leaks": growth > _LEAK_MIB_PER_STEP,
        },
        {"rollout_correlation": min(correlations), "growth_mib_per_step": growth},
    )


def follow(command: Sequence[str], folder: Path, used_mib: Callable[[], float]) -> Record:
    """Runs the trainer, passing its output on."""
    record = Record()
    with (
        FloorWatch(used_mib) as memory,
        subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, "PYTHONUNBUFFERED": "1", "RAY_DEDUP_LOGS": "0"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as trainer,
    ):
        assert trainer.stdout is not None
        for line in trainer.stdout:
            print(line, end="", flush=True)
            if (metrics := verl_job.step_metrics(line)) is not None:
                record.steps.append(metrics)
                record.floors_mib.append(memory.take())
            elif error := EXCEPTION_LINE.search(line):
                record.last_error = error[0]
    record.exit_code = trainer.returncode
    return record


def probe(rollout: str = "vllm") -> Verdict:
    machine.stay_offline()
    from .tiny_model import save_for_serving

    print(f"{machine.used_gpu_mib():.0f} MiB of GPU memory are in use before the start")
    with TemporaryDirectory() as name:
        folder = Path(name)
        model, prompts = folder / "model", folder / "prompts.jsonl"
        save_for_serving(model)
        verl_job.write_prompts(prompts)
        command = [sys.executable, "-m", "verl.trainer.main_ppo", *verl_job.overrides(model, prompts, rollout)]
        return judge(follow(command, folder, machine.used_gpu_mib))


if __name__ == "__main__":
    report(lambda: probe(*sys.argv[1:]))
