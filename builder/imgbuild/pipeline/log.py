"""One artefact's log: written as it comes, so that its size costs no memory."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from imgbuild.engine.progress import Event
from imgbuild.network.site import Site
from imgbuild.pipeline.pace import Headway

_REPORT = "imgbuild-report "
_PROGRESS = "imgbuild-progress "
_CLIPPED = "[output clipped"
_FAILED_LINE = re.compile(r"Dockerfile[\w.-]*:(\d+)")  # as buildx heads the instruction that has failed
_TAIL_LINES = 25
_TAIL_WIDTH = 400


class BuildLog:
    def __init__(
        self,
        path: Path,
        site: Site,
        on_line: Callable[[str], None],
        on_headway: Callable[[Headway], None] = lambda _: None,
    ) -> None:
        self.path = path
        self.reported: dict[str, Any] = {}  # by steps/log.py
        self.clipped = False
        self.failed_line: int | None = None  # of the Dockerfile
        self._site = site
        self._on_line = on_line
        self._on_headway = on_headway
        self._tails: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_TAIL_LINES))
        self._failed_step = ""
        self._error = ""
        # Each attempt starts the file anew, so that an earlier attempt's error is not taken for this one's.
        if path.exists():
            path.rename(next(kept for n in count(1) if not (kept := path.with_suffix(f".{n}.log")).exists()))
        self._file = path.open("w", encoding="utf-8", buffering=1)

    def take(self, event: Event) -> None:
        line = self._site.redacted(event.text)
        if event.kind == "failed":
            self._failed_step = self._failed_step or event.step
            return
        if line.startswith(_PROGRESS):
            with suppress(ValueError):
                self._on_headway(Headway.model_validate_json(line.removeprefix(_PROGRESS)))
            return
        self._file.write(f"==> {line}\n" if event.kind == "started" else f"{line}\n")
        if line.startswith(_REPORT):
            self._take_report(line)
        elif event.kind == "client" and (heading := _FAILED_LINE.fullmatch(line)):
            self.failed_line = int(heading[1])
        elif event.kind == "client" and (line.startswith("ERROR") or not self._error):
            self._error = line
        elif event.kind == "output" and line.strip():
            self.clipped |= _CLIPPED in line
            self._tails[event.step].append(line[:_TAIL_WIDTH])
            self._on_line(line[:_TAIL_WIDTH])

    def append_whole(self, copy: Path) -> None:
        self._file.write("==> BuildKit clipped the output above. This is all of it:\n")
        with copy.open(encoding="utf-8", errors="replace") as lines:
            while line := lines.readline(1 << 20):
                self._file.write(self._site.redacted(line))
                if line.startswith(_REPORT):
                    self._take_report(line)

    def tail(self) -> str:
        """The failed step's last output, or BuildKit's own error where the step printed none."""
        return "\n".join(self._tails[self._failed_step]) or self._error[-2 * _TAIL_WIDTH :]

    def close(self) -> None:
        self._file.close()

    def _take_report(self, line: str) -> None:
        with suppress(ValueError, TypeError):  # BuildKit may have clipped it
            self.reported |= json.loads(line.removeprefix(_REPORT))
