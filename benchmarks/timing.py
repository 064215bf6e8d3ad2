"""Wall time, with the CPU time of the whole machine, since the work is done in an engine's processes."""

import os
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(order=True)
class Timing:
    seconds: float = 0
    cpu_seconds: float = 0

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.cpu_seconds / self.seconds:.2f} of {os.cpu_count()} cores"


def busy_seconds():
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


@contextmanager
def timed():
    os.sync()  # or the case before this one is still being written to disk
    timing, started, busy = Timing(), time.monotonic(), busy_seconds()
    yield timing
    timing.seconds, timing.cpu_seconds = time.monotonic() - started, busy_seconds() - busy
