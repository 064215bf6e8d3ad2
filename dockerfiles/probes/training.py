"""Runs a project's own trainer for a few steps, and judges the losses and gradients that it logs."""

import math
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .verdict import Verdict, decide

NUMBER = r"-?(?i:nan|inf|\d[\d.]*(?:e[+-]?\d+)?)"

# Ray wraps an actor's exception in others, which only name the actors that passed it on.
_EXCEPTION_LINE = re.compile(r"\w*(Error|Exception)\S*: (?!ray::).+")
_EXCEPTION_LENGTH = 170  # two of them fit in a verdict
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PLAIN_LOGS = {"PYTHONUNBUFFERED": "1", "RAY_DEDUP_LOGS": "0", "WANDB_MODE": "disabled"}


@dataclass(frozen=True)
class Trainer:
    name: str
    steps: int
    step_line: str  # a pattern with the groups `step` and `loss`, and `gradient` where the trainer logs one
    least_loss_fall: float | None = None  # None where a few steps need not lower the loss


@dataclass
class Exceptions:
    """The first and the last in a log. The last often says only that another process has failed."""

    first: str | None = None
    last: str | None = None

    def read(self, line: str) -> None:
        if found := _EXCEPTION_LINE.search(_COLOUR.sub("", line)):
            self.last = found[0].strip()[:_EXCEPTION_LENGTH]
            self.first = self.first or self.last

    def __str__(self) -> str:
        if self.first == self.last:
            return self.first or "no exception in its output"
        return f"first {self.first}; last {self.last}"


@dataclass
class Log:
    exit_code: int = 0
    exceptions: Exceptions = field(default_factory=Exceptions)
    # By step, because some trainers log a step more than once.
    losses: dict[int, float] = field(default_factory=dict)
    gradients: dict[int, float] = field(default_factory=dict)

    def read(self, trainer: Trainer, line: str) -> None:
        line = _COLOUR.sub("", line)
        if found := re.search(trainer.step_line, line):
            self.losses[int(found["step"])] = float(found["loss"])
            if gradient := found.groupdict().get("gradient"):
                self.gradients[int(found["step"])] = float(gradient)
        else:
            self.exceptions.read(line)


def judge(trainer: Trainer, log: Log) -> Verdict:
    """An exit code of 0 is not enough: launchers have been seen to swallow their trainer's failure."""
    losses, gradients = list(log.losses.values()), list(log.gradients.values())
    progress = f"{len(losses)} of {trainer.steps} steps"
    if log.exit_code != 0:
        return Verdict("fail", f"{trainer.name} exited with {log.exit_code} after {progress}: {log.exceptions}")
    if len(losses) < trainer.steps:
        return Verdict("fail", f"{trainer.name} logged only {progress}: {log.exceptions}")
    first, last, least_fall = losses[0], losses[-1], trainer.least_loss_fall
    return decide(
        f"{trainer.name}: {progress}, loss {first:.3g} to {last:.3g}",
        {
            "loss is not finite": not all(map(math.isfinite, losses)),
            "gradients are not finite": not all(map(math.isfinite, gradients)),
            "every gradient is zero": bool(gradients) and not any(gradients),
            "loss did not fall": least_fall is not None and first - last < least_fall,
        },
        {"first_loss": first, "last_loss": last},
    )


def train(trainer: Trainer, commands: Sequence[Sequence[str]], folder: Path, env: Mapping[str, str]) -> Verdict:
    """Runs the commands until one fails, passing their output on."""
    log = Log()
    for command in commands:
        with subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **_PLAIN_LOGS, **env},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            assert process.stdout is not None
            for line in process.stdout:
                print(line, end="", flush=True)
                log.read(trainer, line)
        if process.returncode:
            log.exit_code = process.returncode
            break
    return judge(trainer, log)
