"""nanochat trains a tokenizer and a two-layer model on made-up text."""

import random
import string
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from . import machine
from .training import NUMBER, Trainer, train
from .verdict import Verdict, report

TRAINER = Trainer("nanochat", 30, rf"\bstep (?P<step>\d+)/\d+ .*\| loss: (?P<loss>{NUMBER})", least_loss_fall=0.01)

_TOKENIZER_FLAGS = "--max-chars=500000 --vocab-size=1024"
# With the device named, it cannot pass on the CPU unnoticed.
_MODEL_FLAGS = f"""
    --device-type=cuda --depth=2 --head-dim=64 --window-pattern=L --max-seq-len=128
    --device-batch-size=8 --total-batch-size=1024 --num-iterations={TRAINER.steps}
    --eval-every=-1 --core-metric-every=-1 --sample-every=-1
"""


def documents() -> list[str]:
    """Enough words to fill the tokenizer. A few are very common, which a model learns within some steps."""
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=5)) for _ in range(2000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    return [" ".join(chance.choices(words, weights, k=80)) for _ in range(2048)]


def write_shards(folder: Path) -> None:
    import pyarrow
    from pyarrow import parquet

    folder.mkdir()
    table = pyarrow.table({"text": documents()})
    for shard in ("shard_00000", "shard_00001"):  # the last is for validation
        parquet.write_table(table, folder / f"{shard}.parquet")


def probe() -> Verdict:
    machine.stay_offline()
    commands = [
        [sys.executable, "-m", "scripts.tok_train", *_TOKENIZER_FLAGS.split()],
        [sys.executable, "-m", "scripts.base_train", *_MODEL_FLAGS.split()],
    ]
    with TemporaryDirectory() as folder:
        write_shards(Path(folder, "base_data_climbmix"))
        return train(TRAINER, commands, machine.tree_of("nanochat"), {"NANOCHAT_BASE_DIR": folder})


if __name__ == "__main__":
    report(probe)
