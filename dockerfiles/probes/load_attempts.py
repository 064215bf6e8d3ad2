"""Tries one library on one null GPU, in a process of its own, so that an abort or a hang ends only that attempt."""

import multiprocessing
import os
import re
import signal
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

from . import hip_loading, null_gpu
from .extensions import targets_at

STEP_SECONDS = 60
_UNDEFINED_SYMBOL = 127  # the dynamic loader's exit code
_LOG_PREFIX = re.compile(r"^(:\d:.*? us: +(\[pid.*?\] +)?)?\w*Error: ")

Stage = Literal["starting", "opening", "loading", "done"]
_Changes = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Refusal:
    """A source file's code that did not load."""

    kernels: list[str]
    targets: tuple[str, ...]
    error: str
    logged: str  # the first thing that the runtime said of it


@dataclass
class Attempt:
    stage: Stage = "starting"  # how far it came
    error: str = ""  # why it came no further
    died: bool = False
    crashed: bool = (
        False  # it died by its own fault, and not for memory or a symbol that its package would have brought
    )
    hung: bool = False
    has_model_mode: bool = True
    kernel: str = ""  # the first of the module that was loaded last
    resolved: int = 0
    absent: list[str] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)


def attempt(runtime: str, arch: str, library: str | None) -> Attempt:
    """With no library, the runtime's own kernels are loaded, which shows whether the null GPU can load anything."""
    result = Attempt()
    forks = multiprocessing.get_context("fork")
    receiver, sender = forks.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder, receiver:
        output = Path(folder, "output")
        child = forks.Process(target=_child, args=(sender, output, runtime, arch, library))
        child.start()
        sender.close()
        _follow(receiver, result)
        child.kill()
        child.join()
        printed = output.read_text(errors="replace")
    print(printed, end="", file=sys.stderr)
    if result.hung:
        result.error = f"nothing happened for {STEP_SECONDS} s"
    elif result.died:
        code = child.exitcode or 0
        result.crashed = code not in (-signal.SIGKILL, _UNDEFINED_SYMBOL)
        ending = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        result.error = ": ".join([f"the process died ({ending})", *printed.strip().splitlines()[-1:]])
    return result


def _follow(receiver: Connection, result: Attempt) -> None:
    while result.stage != "done" and not result.error:
        if not receiver.poll(STEP_SECONDS):
            result.hung = True
            return
        try:
            changes = receiver.recv()
        except EOFError:
            result.died = True
            return
        for name, value in changes.items():
            setattr(result, name, getattr(result, name) + value if name in ("resolved", "absent", "refused") else value)


def _child(sender: Connection, output: Path, runtime: str, arch: str, library: str | None) -> None:
    with output.open("wb") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    null_gpu.plug_in(arch, output.with_name("topology"))
    try:
        for changes in _steps(hip_loading.Runtime(runtime), library, output):
            sender.send(changes)
    except Exception as error:
        sender.send({"error": str(error) or repr(error), "has_model_mode": hip_loading.model_was_asked_for()})


def _steps(runtime: hip_loading.Runtime, library: str | None, output: Path) -> _Changes:
    runtime.start()
    yield {"stage": "opening"}
    if library:
        for module in hip_loading.open_library(library):
            yield {"stage": "loading", "kernel": module.kernels[0]}
            printed_before = output.stat().st_size
            try:
                absent = list(runtime.absent_kernels(module))
                yield {"resolved": len(module.kernels) - len(absent), "absent": absent}
            except hip_loading.HipError as error:
                logged = output.read_bytes()[printed_before:].decode(errors="replace").partition("\n")[0]
                targets = targets_at(module.bundle)
                yield {"refused": [Refusal(module.kernels, targets, str(error), _LOG_PREFIX.sub("", logged))]}
    else:
        runtime.load_own_kernels()
    yield {"stage": "done"}
