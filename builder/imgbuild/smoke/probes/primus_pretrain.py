"""Primus pretrains a shortened Qwen3 on made-up tokens. The arguments are a key of JOBS and Primus's tree."""

import sys
from dataclasses import dataclass
from pathlib import Path

from . import machine
from .training import NUMBER, Trainer, train
from .verdict import Verdict, report

STEPS = 3  # more than the configs' two warm-up steps

_CONFIG_FOLDERS = {"gfx942": "MI300X", "gfx950": "MI355X"}


@dataclass(frozen=True)
class Job:
    config: str
    flags: str
    step_line: str


JOBS = {
    "megatron": Job(
        "qwen3_4B-BF16-pretrain.yaml",
        f"--num_layers 2 --train_iters {STEPS} --micro_batch_size 1 --global_batch_size 2 --log_interval 1",
        rf"iteration\s+(?P<step>\d+)/.* lm loss: (?P<loss>{NUMBER}).* grad norm: (?P<gradient>{NUMBER})",
    ),
    "torchtitan": Job(
        "qwen3_0.6B-pretrain.yaml",
        f"--training.steps {STEPS} --metrics.log_freq 1 --model.n_layers 4 --training.mock_data True",
        rf"\bstep:\s+(?P<step>\d+)\s+loss:\s+(?P<loss>{NUMBER})\s+grad_norm:\s+(?P<gradient>{NUMBER})",
    ),
}


def command(backend: str, arch: str) -> list[str]:
    job = JOBS[backend]
    config = f"examples/{backend}/configs/{_CONFIG_FOLDERS[arch]}/{job.config}"
    return ["bash", "runner/primus-cli", "direct", "--", "train", "pretrain", "--config", config, *job.flags.split()]


def probe(backend: str, tree: str) -> Verdict:
    arch = machine.gpu_archs()[0]
    if arch not in _CONFIG_FOLDERS:
        return Verdict("not-run", f"Primus has no config for {arch}")
    env = {"GPUS_PER_NODE": "1", "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    return train(Trainer(backend, STEPS, JOBS[backend].step_line), [command(backend, arch)], Path(tree), env)


if __name__ == "__main__":
    report(lambda: probe(*sys.argv[1:]))
