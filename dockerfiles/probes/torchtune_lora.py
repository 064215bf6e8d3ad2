"""torchtune's single-GPU LoRA recipe teaches a small Qwen to repeat a word's last letter."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from . import letter_task, machine
from .training import NUMBER, Trainer, train
from .verdict import Verdict, report

MODEL = "Qwen/Qwen2.5-0.5B-Instruct"
CONFIG = "qwen2_5/0.5B_lora_single_device"
TRAINER = Trainer("torchtune", 20, rf"Step (?P<step>\d+) \| loss:(?P<loss>{NUMBER})", least_loss_fall=0.5)

_BATCH = 4


def write_examples(path: Path) -> None:
    words = letter_task.shuffled_words(seed=0)[: TRAINER.steps * _BATCH]
    path.write_text(json.dumps([{"instruction": word, "input": "", "output": word[-1] * 4} for word in words]))


def overrides(model: Path, folder: Path) -> list[str]:
    settings = {
        "output_dir": folder / "output",
        "checkpointer.checkpoint_dir": model,
        "tokenizer.path": model / "vocab.json",
        "tokenizer.merges_file": model / "merges.txt",
        "dataset.source": "json",
        "dataset.data_files": folder / "examples.json",
        "batch_size": _BATCH,
        "gradient_accumulation_steps": 1,
        "optimizer.lr": 0.0005,
        "lr_scheduler.num_warmup_steps": 2,
        "seed": 0,
        "metric_logger._component_": "torchtune.training.metric_logging.StdoutLogger",
    }
    # This logger takes no folder; ~ removes a key.
    return [*(f"{key}={value}" for key, value in settings.items()), "~metric_logger.log_dir"]


def probe() -> Verdict:
    model = machine.download_model(MODEL)
    machine.stay_offline()
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_examples(folder / "examples.json")
        command = ["tune", "run", "lora_finetune_single_device", "--config", CONFIG, *overrides(model, folder)]
        return train(TRAINER, [command], folder, {})


if __name__ == "__main__":
    report(probe)
