"""A build's progress: a live table on a terminal, plain lines anywhere else."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from imgbuild.cli import output

_HEARTBEAT_SECONDS = 60
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x1f\x7f]")


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
    )


@dataclass
class _Row:
    state: str
    since: float
    spoke: float
    finished: bool
    line: str = ""


class Progress:
    def __init__(self, *, live: bool) -> None:
        self._live = live
        self._rows: dict[str, _Row] = {}
        self._guard = threading.Lock()
        self._spinner = Spinner("dots")

    def state(self, name: str, state: str, *, finished: bool = False) -> None:
        with self._guard:
            self._rows[name] = _Row(state, time.monotonic(), time.monotonic(), finished)
        if not self._live:
            output.note(f"{name}: {state}")

    def activity(self, name: str, line: str) -> None:
        row, now = self._rows[name], time.monotonic()
        row.line = _CONTROL.sub("", line).strip()
        # CI ends a job that is silent for too long.
        if not self._live and now - row.spoke > _HEARTBEAT_SECONDS:
            row.spoke = now
            output.note(f"{name}: {row.state} for {duration(now - row.since)}: {row.line[:120]}")

    def note(self, text: str) -> None:
        output.note(text)

    def warn(self, text: str) -> None:
        output.warn(text)

    def __rich__(self) -> Table:
        table = Table.grid(padding=(0, 1), expand=True)
        for ratio in (None, None, None, None, 1):
            table.add_column(no_wrap=True, ratio=ratio, overflow="ellipsis")
        with self._guard:
            for name, row in self._rows.items():
                if row.finished:
                    done = row.state not in ("failed", "not run")
                    table.add_row(Text("✓" if done else "✗", style="green" if done else "red"), name, row.state)
                else:
                    elapsed = duration(time.monotonic() - row.since)
                    table.add_row(self._spinner, name, row.state, elapsed, Text(row.line, style="dim"))
        return table


@contextmanager
def watching() -> Iterator[Progress]:
    console = output.console(stderr=True)
    progress = Progress(live=console.is_interactive)
    if console.is_interactive:
        with Live(progress, console=console, transient=True, redirect_stdout=False):
            yield progress
    else:
        yield progress
