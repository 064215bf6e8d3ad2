"""Primus pretrains a shortened Qwen3 on made-up tokens. The arguments are a key of JOBS and Primus's tree."""

import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from . import machine
from .training import NUMBER, Trainer, train
from .verdict import Verdict, report

STEPS = 3  # more than the configs' two warm-up steps

_CONFIG_FOLDERS = {"gfx942": "MI300X", "gfx950": "MI355X"}
_TOKENIZER_FILES = ["tokenizer*", "vocab.json", "merges.txt"]


@dataclass(frozen=True)
class Backend:
    config: str
    flags: str
    step_line: str
    tokenizer: str | None = None  # its name on the hub, where made-up tokens still need one


JOBS = {
    "megatron": Backend(
        "qwen3_4B-BF16-pretrain.yaml",
        f"--num_layers 2 --train_iters {STEPS} --micro_batch_size 1 --global_batch_size 2 --log_interval 1",
        rf"iteration\s+(?P<step>\d+)/.* lm loss: (?P<loss>{NUMBER}).* grad norm: (?P<gradient>{NUMBER})",
    ),
    "torchtitan": Backend(
        "qwen3_0.6B-pretrain.yaml",
        f"--training.steps {STEPS} --metrics.log_freq 1 --model.n_layers 4 --training.mock_data True",
        rf"\bstep:\s+(?P<step>\d+)\s+loss:\s+(?P<loss>{NUMBER})\s+grad_norm:\s+(?P<gradient>{NUMBER})",
        tokenizer="Qwen/Qwen3-0.6B",
    ),
}


def with_tokenizer(config: Path, tokenizer: Path, folder: Path) -> Path:
    """A copy of the config, in `folder`, that names the tokenizer's own folder.

    For a name on the hub Primus demands HF_TOKEN. A flag comes too late: the step that asks reads only the config.
    """
    import yaml  # type: ignore[import-untyped]

    experiment = yaml.safe_load(config.read_text())
    overrides = experiment["modules"]["pre_trainer"]["overrides"]
    overrides.setdefault("model", {})["hf_assets_path"] = str(tokenizer)
    copy = folder / config.name
    copy.write_text(yaml.safe_dump(experiment))
    return copy


def probe(backend: str, tree: str) -> Verdict:
    job, arch = JOBS[backend], machine.gpu_archs()[0]
    if arch not in _CONFIG_FOLDERS:
        return Verdict("not-run", f"Primus has no config for {arch}")
    config = Path(tree, "examples", backend, "configs", _CONFIG_FOLDERS[arch], job.config)
    env = {"GPUS_PER_NODE": "1", "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    with TemporaryDirectory() as folder:
        if job.tokenizer:
            config = with_tokenizer(config, machine.download_model(job.tokenizer, _TOKENIZER_FILES), Path(folder))
        command = ["bash", "runner/primus-cli", "direct", "--", "train", "pretrain", "--config", str(config)]
        return train(Trainer(backend, STEPS, job.step_line), [[*command, *job.flags.split()]], Path(tree), env)


if __name__ == "__main__":
    report(lambda: probe(*sys.argv[1:]))
