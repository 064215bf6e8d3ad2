"""Finds a leak in a training job whose memory use swings widely within every step."""

import math
import mmap
import statistics
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path

_POLL_SECONDS = 0.01
# A gauge that is slow to read is read less often, and leaves the processor to the job.
_REST_PER_READING = 50


def used_host_mib(processes: Iterable[Path] | None = None) -> float:
    """The memory that no file backs, of these folders of /proc or else of all the container's processes."""
    pages = 0
    for process in processes or Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended meanwhile
            _, resident, shared, *_ = map(int, (process / "statm").read_text().split())
            pages += resident - shared
    return pages * mmap.PAGESIZE / 2**20


class FloorWatch:
    """Keeps the lowest reading of a gauge. One reading per step would land anywhere in the swing."""

    def __init__(self, gauge: Callable[[], float]) -> None:
        self._gauge = gauge
        self._floor = math.inf
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._poll)

    def __enter__(self) -> "FloorWatch":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()

    def take(self) -> float:
        """The lowest reading since the last call."""
        with self._lock:
            floor, self._floor = min(self._floor, self._gauge()), math.inf
        return floor

    def _poll(self) -> None:
        cost = 0.0
        while not self._stopped.wait(max(_POLL_SECONDS, cost * _REST_PER_READING)):
            started = time.thread_time()
            with self._lock:
                self._floor = min(self._floor, self._gauge())
            cost = time.thread_time() - started


def growth_per_step(floors: Sequence[float]) -> float:
    """The median slope over all pairs of steps (Theil-Sen), which a stray reading does not move."""
    slopes = [(late - early) / (j - i) for (i, early), (j, late) in combinations(enumerate(floors), 2)]
    return statistics.median(slopes)
