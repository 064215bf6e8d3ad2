"""GRPO with Megatron training in vime or miles, which share a command line. The argument names a key of JOBS."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from . import letter_task, machine
from .training import NUMBER, Trainer, train
from .verdict import Verdict, report

MODEL = "Qwen/Qwen2.5-0.5B-Instruct"
STEPS = 3
STEP_LINE = (
    rf"\bstep (?P<step>\d+): (?=.*'train/pg_loss': (?P<loss>{NUMBER}))"
    rf".*'train/grad_norm': (?:tensor\()?(?P<gradient>{NUMBER})"
)
# The model's shape, and what ROCm needs: apex's fused gradient accumulation is not built.
MODEL_FLAGS = """
    --num-layers 24 --hidden-size 896 --ffn-hidden-size 4864 --num-attention-heads 14 --vocab-size 151936
    --group-query-attention --num-query-groups 2 --swiglu --disable-bias-linear --add-qkv-bias
    --normalization RMSNorm --norm-epsilon 1e-6 --use-rotary-position-embeddings --rotary-base 1000000
    --attention-backend flash --no-gradient-accumulation-fusion
"""
OPTIMIZER_FLAGS = """
    --global-batch-size 16 --optimizer adam --lr 1e-6 --lr-decay-style constant
    --attention-dropout 0 --hidden-dropout 0 --accumulate-allreduce-grads-in-fp32 --attention-softmax-in-fp32
"""
_PROMPTS_PER_STEP = 4
_GRPO_FLAGS = f"""
    --advantage-estimator grpo --num-rollout {STEPS} --rollout-batch-size {_PROMPTS_PER_STEP} --n-samples-per-prompt 4
    --input-key prompt --label-key label --apply-chat-template --rollout-max-response-len 32 --rollout-temperature 1
    --use-dynamic-batch-size --max-tokens-per-gpu 2048
    --actor-num-nodes 1 --actor-num-gpus-per-node 1 --rollout-num-gpus-per-engine 1
"""
# Ray lives only as long as the trainer. Its CPUs are only slots, and with too few it waits for ever.
_WITH_RAY = """
import ray, runpy, sys
ray.init(num_gpus=int(sys.argv[1]), num_cpus=16, include_dashboard=False)
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@dataclass(frozen=True)
class Launcher:
    package: str
    script: str
    gpus: int
    flags: str


_VLLM_FLAGS = "--no-offload-train --vllm-gpu-memory-utilization 0.4"
JOBS = {
    "vime": Launcher("vime", "train.py", 1, f"--colocate {_VLLM_FLAGS}"),
    "vime-async": Launcher("vime", "train_async.py", 2, f"--rollout-num-gpus 1 {_VLLM_FLAGS}"),
    "miles": Launcher("miles", "train.py", 1, "--colocate --use-miles-router --sglang-mem-fraction-static 0.4"),
}


def write_prompts(path: Path) -> None:
    # An asynchronous rollout runs a step ahead.
    words = letter_task.shuffled_words(seed=0)[: (STEPS + 1) * _PROMPTS_PER_STEP]
    rows = ({"prompt": [{"role": "user", "content": word}], "label": word} for word in words)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def commands(job: Launcher, model: Path, folder: Path) -> list[list[str]]:
    """One converts the model to Megatron's format, and one trains it."""
    source, converted = ["--hf-checkpoint", str(model), *MODEL_FLAGS.split()], str(folder / "converted")
    reward = f"{letter_task.__name__}.{letter_task.score_samples.__name__}"
    inputs = ["--ref-load", converted, "--prompt-data", str(folder / "prompts.jsonl"), "--custom-rm-path", reward]
    flags = f"{OPTIMIZER_FLAGS} {_GRPO_FLAGS} {job.flags}".split()
    return [
        [sys.executable, "tools/convert_hf_to_torch_dist.py", *source, "--save", converted],
        [sys.executable, "-c", _WITH_RAY, str(job.gpus), job.script, *source, *inputs, *flags],
    ]


def probe(name: str) -> Verdict:
    job = JOBS[name]
    tree = machine.tree_of(job.package)
    # Ray's workers need the reward function. They must find all else as a user's would.
    python_path = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
    model = machine.download_model(MODEL)
    machine.stay_offline()
    with TemporaryDirectory() as folder:
        write_prompts(Path(folder, "prompts.jsonl"))
        env = {"PYTHONPATH": os.pathsep.join(filter(None, python_path))}
        return train(Trainer(name, STEPS, STEP_LINE), commands(job, model, Path(folder)), tree, env)


if __name__ == "__main__":
    report(lambda: probe(sys.argv[1]))
