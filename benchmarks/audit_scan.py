"""Times `imgbuild audit`, start-up included, and reports its peak memory.

python benchmarks/audit_scan.py [TARGET ...]

Without a target it makes two 1 GB libraries of random bytes, one with plain bundles and one with compressed ones.
The goal for a 1 GB library is under 2 s and 200 MB. An image is audited without its kept report.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.binaries import bundle, compressed, library

RUNS = 5
BUNDLES = 1000


def write_library(path: Path) -> str:
    source = bundle("gfx942", code=random.Random(0).randbytes(1 << 20))
    path.write_bytes(library(*[compressed(source) if path.stem == "compressed" else source] * BUNDLES))
    return str(path)


def audit(target: str) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "imgbuild", "audit", target, "--json"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"IMGBUILD_CACHE_DIR": cache},
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"`imgbuild audit {target}` failed; run it to see why")
        return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        targets = sys.argv[1:]
        if not targets:
            # In another process, because a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                targets = list(pool.map(write_library, [Path(folder, "plain.so"), Path(folder, "compressed.so")]))
        for target in targets:
            seconds, megabytes = zip(*(audit(target) for _ in range(RUNS)), strict=True)
            print(f"{Path(target).name}: median {statistics.median(seconds):.2f} s, peak {max(megabytes):.0f} MB")


if __name__ == "__main__":
    main()
