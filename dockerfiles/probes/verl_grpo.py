"""verl's own trainer runs GRPO on one GPU, and does not leak its memory."""

import argparse
import math
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from . import machine, verl_job
from .memory_watch import FloorWatch, growth_per_step, used_host_mib
from .training import Exceptions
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


@dataclass(frozen=True)
class Device:
    """All that differs between a run on a GPU and one on the CPU."""

    memory: str
    used_mib: Callable[[], float]
    model_size: Mapping[str, int] = field(default_factory=dict)
    overrides: tuple[str, ...] = ()
    caveat: str = ""


GPU = Device("GPU memory", machine.used_gpu_mib)
# The image must have plugins that give verl and vLLM the CPU as their device.
CPU = Device(
    "host memory",
    used_host_mib,
    {"heads": 2, "layers": 1},
    ("++ray_kwargs.ray_init.num_gpus=1", "+actor_rollout_ref.model.override_config.attn_implementation=sdpa"),
    "on the CPU, not a GPU, with torch's attention, a smaller model and the host's memory as the gauge: ",
)


@dataclass
class TrainerLog:
    exit_code: int = 0
    exceptions: Exceptions = field(default_factory=Exceptions)
    steps: list[dict[str, float]] = field(default_factory=list)
    floors_mib: list[float] = field(default_factory=list)  # the least GPU memory in use during each step


def judge(record: TrainerLog, memory: str = "GPU memory") -> Verdict:
    progress = f"{len(record.steps)} of {verl_job.STEPS} steps"
    if record.exit_code != 0:
        return Verdict("fail", f"verl exited with {record.exit_code} after {progress}: {record.exceptions}")
    if len(record.steps) < verl_job.STEPS:
        return Verdict("fail", f"verl logged only {progress}")
    if absent := [name for name in (LOSS, GRADIENT, CORRELATION) if any(name not in step for step in record.steps)]:
        return Verdict("fail", f"verl did not log {', '.join(absent)}")

    losses, norms, correlations = ([step[name] for step in record.steps] for name in (LOSS, GRADIENT, CORRELATION))
    growth = growth_per_step(record.floors_mib[_WARM_UP_STEPS:])
    return decide(
        f"{progress}, rollout correlation {min(correlations):.3f}, {memory} {growth:+.0f} MiB per step",
        {
            "loss is not finite": not all(map(math.isfinite, losses)),
            "gradients are not finite": not all(map(math.isfinite, norms)),
            "every gradient is zero": not any(norms),
            "the rollout and the trainer disagree": not all(value >= _LEAST_CORRELATION for value in correlations),
            f"{memory} leaks": growth > _LEAK_MIB_PER_STEP,
        },
        {"rollout_correlation": min(correlations), "growth_mib_per_step": growth},
    )


def follow(command: Sequence[str], folder: Path, used_mib: Callable[[], float]) -> TrainerLog:
    """Runs the trainer, passing its output on."""
    record = TrainerLog()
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
            else:
                record.exceptions.read(line)
    record.exit_code = trainer.returncode
    return record


def probe(rollout: str, trainer: str | None, device: Device) -> Verdict:
    machine.stay_offline()
    from .tiny_model import save_for_serving

    print(f"{device.used_mib():.0f} MiB of {device.memory} are in use before the start")
    with TemporaryDirectory() as name:
        folder = Path(name)
        model, prompts = folder / "model", folder / "prompts.jsonl"
        save_for_serving(model, **device.model_size)
        verl_job.write_prompts(prompts)
        overrides = [*verl_job.overrides(model, prompts, rollout, trainer), *device.overrides]
        record = follow([sys.executable, "-m", "verl.trainer.main_ppo", *overrides], folder, device.used_mib)
    verdict = judge(record, device.memory)
    return replace(verdict, detail=device.caveat + verdict.detail)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rollout", nargs="?", default="vllm", help="the rollout engine")
    parser.add_argument("--trainer", help="the training engine, such as megatron; by default verl's own choice")
    parser.add_argument("--cpu", action="store_true", help="in an image whose verl and vLLM run on the CPU")
    arguments = parser.parse_args()
    report(lambda: probe(arguments.rollout, arguments.trainer, CPU if arguments.cpu else GPU))
