"""The progress of a pull or a push: a bar for each layer on a terminal, plain lines anywhere else."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.filesize import decimal
from rich.progress import BarColumn, DownloadColumn, Progress, TaskID, TextColumn

from imgbuild.cli import output
from imgbuild.engine.transfers import LayerProgress, OnProgress

_HEARTBEAT_SECONDS = 30
_FINISHED = ("Pull complete", "Already exists", "Pushed", "Layer already exists")


@contextmanager
def showing_layers() -> Iterator[OnProgress]:
    console = output.console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn())
    bars = Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_interactive
    )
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
            title = f"{layer}: {status.lower()}"
            bars.update(tasks[layer], description=title, completed=done, total=total)
            if bars.disable and time.monotonic() - spoke > _HEARTBEAT_SECONDS:
                spoke = time.monotonic()
                output.note(f"{title}, {decimal(done)} of {decimal(total)}")

    with bars:
        yield show
