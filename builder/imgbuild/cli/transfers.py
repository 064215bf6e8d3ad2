"""The progress of a pull, a push or an export: bars on a terminal, plain lines anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.filesize import decimal
from rich.progress import BarColumn, DownloadColumn, Progress, TaskID, TextColumn

from imgbuild.cli import output
from imgbuild.engine.transfers import LayerProgress, OnProgress

_HEARTBEAT_SECONDS = 15
_FINISHED = ("Pull complete", "Already exists", "Pushed", "Layer already exists")


@contextmanager
def showing_layers() -> Iterator[OnProgress]:
    bars = _bars()
    tasks: dict[str, TaskID] = {}
    spoke = time.monotonic()

    def show(event: LayerProgress) -> None:
        nonlocal spoke
        layer, status, done, total = event.layer, event.status, event.done_bytes, event.total_bytes
        if status in _FINISHED:
            output.note(f"{layer}: {status.lower()}")
            if layer in tasks:
                bars.remove_task(tasks.pop(layer))
        elif total:
            if layer not in tasks:
                tasks[layer] = bars.add_task(layer)
            title = f"{layer}: {status.lower()}" if status else layer
            bars.update(tasks[layer], description=title, completed=done, total=total)
            if bars.disable and time.monotonic() - spoke > _HEARTBEAT_SECONDS:
                spoke = time.monotonic()
                output.note(f"{title}, {decimal(done)} of {decimal(total)}")

    with bars:
        yield show


@contextmanager
def showing_bytes(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """The total may be an estimate."""
    output.note(f"{title}: about {decimal(total)} to go through")
    with showing_layers() as show:
        yield lambda done: show(LayerProgress(title, "", done, max(done, total)))


def _bars() -> Progress:
    console = output.console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn())
    return Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_interactive
    )
