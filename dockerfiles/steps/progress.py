"""How far a compile has come. Like log.py, whose helper it is, no key covers it."""

import json
import os
import re
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

DONE = "done"  # in the state's folder: the calls that have finished their jobs
_STATUS = re.compile(rb"^ *\[(?:(\d+)/(\d+)| *(\d+)%)\] ", re.M)  # ninja's, and that of CMake's makefiles
_LONGEST_PAUSE = 20
_READ_BYTES = 4 << 20


class Progress:
    def __init__(self, output: Path, environment: Mapping[str, str]) -> None:
        self._output, self._read = output, 0
        self._environment = environment
        self._stated: dict[str, Any] = {}

    def report_for_ever(self) -> None:
        """On stderr, because BuildKit clips each stream by itself, and the build's own output is on stdout."""
        started = time.monotonic()
        while True:
            time.sleep(min(1 + (time.monotonic() - started) / 100, _LONGEST_PAUSE))
            with suppress(OSError, ValueError):  # a file is not there yet, or is half written
                if (facts := self.now())["calls"] or facts["part"] is not None:
                    os.write(2, f"imgbuild-progress {json.dumps(facts)}\n".encode())

    def now(self) -> dict[str, Any]:
        """`part` is the share of the work that is done, where that is known."""
        stats = Path(self._environment["CCACHE_STATSLOG"])
        counts = Counter(stats.read_text(errors="replace").splitlines() if stats.exists() else ())
        hits = counts["direct_cache_hit"] + counts["preprocessed_cache_hit"]
        calls = hits + counts["cache_miss"]
        known = self._of_jobs() or self._of_build_system()
        return {"hits": hits, "calls": calls, "done": calls, "total": None, "part": None, **known}

    def _of_build_system(self) -> dict[str, Any]:
        with self._output.open("rb") as output:
            output.seek(max(self._read, self._output.stat().st_size - _READ_BYTES))
            text = output.read(_READ_BYTES)
            self._read = output.tell() - len(text.rpartition(b"\n")[2])
        for done, total, percent in _STATUS.findall(text)[-1:]:
            counted = {"done": int(done), "total": int(total)} if total else {}
            self._stated = counted | {"part": int(done or percent) / max(1, int(total or 100))}
        return self._stated

    def _of_jobs(self) -> dict[str, Any]:
        """With batches or shares, the first calls do all the work, so the build system's own count would mislead."""
        if not (state := self._environment.get("IMGBUILD_STATE")):
            return {}
        finished = {*Path(state, DONE).read_text().splitlines()} if Path(state, DONE).exists() else set()
        jobs = [
            (f"{plan['folder']}/{name}{plan['suffix']}" in finished, 0 if kind == "sample" else len(sources), seconds)
            for plan in (json.loads(file.read_text()) for file in Path(state).glob("*.plan"))
            for name, (kind, sources, seconds, *_) in plan["jobs"].items()
        ]
        if all(is_done for is_done, _, _ in jobs):
            return {}
        return {
            "done": sum(count for is_done, count, _ in jobs if is_done),
            "total": sum(count for _, count, _ in jobs),
            "part": sum(seconds for is_done, _, seconds in jobs if is_done) / sum(seconds for _, _, seconds in jobs),
        }
