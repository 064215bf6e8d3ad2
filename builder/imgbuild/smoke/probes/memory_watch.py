"""Finds a leak in a training job whose memory use swings widely within every step."""

import math
import statistics
import threading
from collections.abc import Callable, Sequence
from itertools import combinations

_POLL_SECONDS = 0.01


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
        while not self._stopped.wait(_POLL_SECONDS):
            with self._lock:
                self._floor = min(self._floor, self._gauge())


def growth_per_step(floors: Sequence[float]) -> float:
    """The median slope over all pairs of steps (Theil-Sen), which a stray reading does not move."""
    slopes = [(late - early) / (j - i) for (i, early), (j, late) in combinations(enumerate(floors), 2)]
    return statistics.median(slopes)
