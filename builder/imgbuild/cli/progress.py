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
from imgbuild.cli.output import duration
from imgbuild.pipeline.pace import Headway

_HEARTBEAT_SECONDS = 60
_FIRST_HEADWAY_SECONDS = 10
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x1f\x7f]")


@dataclass
class _Row:
    state: str
    since: float
    spoke: float
    finished: bool
    line: str = ""
    headway: str = ""


class Progress:
    def __init__(self, *, live: bool) -> None:
        self._live = live
        self._rows: dict[str, _Row] = {}
        self._guard = threading.Lock()
        self._spinner = Spinner("dots")

    def state(self, name: str, state: str, *, finished: bool = False) -> None:
        with self._guard:
            self._rows[name] = _Row(state, now := time.monotonic(), now, finished)
        if not self._live:
            output.note(f"{name}: {state}")

    def activity(self, name: str, line: str) -> None:
        self._rows[name].line = _CONTROL.sub("", line).strip()
        self._speak(name, after=_HEARTBEAT_SECONDS)

    def advance(self, name: str, headway: Headway) -> None:
        row = self._rows[name]
        row.headway = _described(headway)
        self._speak(name, after=_FIRST_HEADWAY_SECONDS if row.spoke == row.since else _HEARTBEAT_SECONDS)

    def _speak(self, name: str, *, after: float) -> None:
        """Now and then, also because CI ends a job that is silent for too long."""
        row, now = self._rows[name], time.monotonic()
        if not self._live and now - row.spoke > after:
            row.spoke = now
            output.note(f"{name}: {row.state} for {duration(now - row.since)}: {row.headway or row.line[:120]}")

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
                    news = Text.assemble(row.headway and f"{row.headway}  ", (row.line, "dim"))
                    table.add_row(self._spinner, name, row.state, elapsed, news)
        return table


def _described(headway: Headway) -> str:
    percent = f" ({headway.part:.0%})" if headway.part is not None and not headway.total else ""
    facts = [f"{headway.done}/{headway.total} objects" if headway.total else f"{headway.done} objects{percent}"]
    facts.append(f"{headway.hits} ccache hit{'s' * (headway.hits != 1)}")
    if (left := headway.seconds_left) is not None:
        facts.append(f"about {duration(left)} left")
    return ", ".join(facts)


@contextmanager
def watching() -> Iterator[Progress]:
    console = output.console(stderr=True)
    progress = Progress(live=console.is_interactive)
    if console.is_interactive:
        with Live(progress, console=console, transient=True, redirect_stdout=False):
            yield progress
    else:
        yield progress
