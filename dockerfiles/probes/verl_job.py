"""The inputs of a small verl GRPO job, and the reading of its console log."""

import json
import re
from pathlib import Path

from . import letter_task

STEPS = 12
_PROMPTS_PER_STEP = 8

_STEP_LINE = re.compile(r"\bstep:\d+ - ")
# NumPy 2 prints a number as np.float64(0.5).
_METRIC = re.compile(r" - ([\w/]+):(?:np\.\w+\()?(-?(?:nan|inf|\d[\d.]*(?:e[+-]?\d+)?))")


def write_prompts(path: Path) -> None:
    rows = (
        {
            "data_source": "letters",
            "prompt": [{"role": "user", "content": word}],
            "reward_model": {"ground_truth": word},
            "extra_info": {"index": index},
        }
        for index, word in enumerate(letter_task.shuffled_words(seed=0)[: STEPS * _PROMPTS_PER_STEP])
    )
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def overrides(model: Path, prompts: Path, rollout: str = "vllm", trainer: str | None = None) -> list[str]:
    """Hydra overrides for `verl.trainer.main_ppo`. `++` marks a key that its config may lack."""
    sections: dict[str, dict[str, object]] = {
        "algorithm": {"adv_estimator": "grpo"},
        "data": {
            "train_files": prompts,
            "val_files": prompts,
            "train_batch_size": _PROMPTS_PER_STEP,
            "max_prompt_length": 32,
            "max_response_length": 32,
            "dataloader_num_workers": 0,
        },
        "actor_rollout_ref.model": {"path": model},
        "actor_rollout_ref.actor": {"ppo_mini_batch_size": _PROMPTS_PER_STEP, "ppo_micro_batch_size_per_gpu": 8},
        "actor_rollout_ref.rollout": {
            "name": rollout,
            "n": 4,
            "tensor_model_parallel_size": 1,
            "gpu_memory_utilization": 0.3,
            "enforce_eager": True,
            "max_model_len": 128,
            "calculate_log_probs": True,
            "log_prob_micro_batch_size_per_gpu": 8,
            "agent.num_workers": 2,
        },
        "reward": {
            "num_workers": 1,
            "custom_reward_function.path": letter_task.__file__,
            "custom_reward_function.name": letter_task.compute_score.__name__,
        },
        "trainer": {
            "logger": "[console]",
            "n_gpus_per_node": 1,
            "nnodes": 1,
            "val_before_train": False,
            "test_freq": -1,
            "save_freq": -1,
            "resume_mode": "disable",
            "total_training_steps": STEPS,
        },
        # Ray's CPUs are only slots: with too few it waits for ever, and for each one it starts a process.
        "++ray_kwargs.ray_init": {"num_cpus": 16, "include_dashboard": False},
    }
    engine = [f"model_engine={trainer}"] if trainer else []
    return engine + [f"{section}.{key}={value}" for section, keys in sections.items() for key, value in keys.items()]


def step_metrics(line: str) -> dict[str, float] | None:
    """The figures of a training step, or None for any other line."""
    if not _STEP_LINE.search(line):
        return None
    return {name: float(value) for name, value in _METRIC.findall(line)}
