"""Time and peak memory of `imgbuild explain` on a large log whose last line is its only fault.

python benchmarks/explain_stream.py [MEGABYTES]
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

HEALTHY_LOGS = Path(__file__).parents[1] / "tests/unit/explain/logs"
FAULT = b"c++: fatal error: Killed signal terminated program cc1plus\n"


def measure(name: str, filler: bytes, megabytes: int) -> None:
    repeats = megabytes * 10**6 // len(filler)
    started = time.monotonic()
    command = [sys.executable, "-m", "imgbuild", "explain", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as explain:
        for _ in range(repeats):
            explain.stdin.write(filler)
        explain.stdin.write(FAULT)
        explain.stdin.close()
        findings = json.load(explain.stdout)["findings"]
        usage = os.wait4(explain.pid, 0)[2]
    assert [(found["line"], found["kind"]) for found in findings] == [(repeats * filler.count(b"\n") + 1, "memory")]
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{name}, {megabytes} MB: {time.monotonic() - started:.1f} s ({cpu:.1f} s CPU), {usage.ru_maxrss >> 10} MiB")


if __name__ == "__main__":
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    training = HEALTHY_LOGS / "healthy.training.log"
    healthy = b"".join(path.read_bytes() for path in sorted(HEALTHY_LOGS.glob("healthy.*")) if path != training)
    measure("build log", healthy, 1)
    measure("build log", healthy, size)
    measure("training log", training.read_bytes(), size)
    measure("one line", b"compiling kernel 12 of 34 ... " * 1000, size)
