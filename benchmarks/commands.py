"""Times the commands that need no build, and measures a build's memory under a flood of output.

eval "$(scripts/engine start)"; python benchmarks/commands.py
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.cli import imgbuild
from support.projects import Project

RUNS = 9
# VmHWM is this process's own peak, without its children's.
WITH_PEAK_MEMORY = (
    "import atexit, re, sys; from imgbuild.cli.main import main;"
    "peak = lambda: re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1];"
    "atexit.register(lambda: print(peak(), file=sys.stderr));"
    "main()"
)


def median_seconds(*args, cwd, runs=RUNS):
    def once():
        started = time.monotonic()
        imgbuild(*args, cwd=cwd)
        return time.monotonic() - started

    return statistics.median(once() for _ in range(runs))


def main(folder):
    for args in (["--help"], ["check"], ["plan"], ["render", "-o", "out"]):
        print(f"imgbuild {' '.join(args)}: {median_seconds(*args, cwd=folder):.2f} s")
    for count in (50, 500):
        stacks = "".join(f"  s{n}: {{extends: verl, pins: {{vllm: pr/{n}}}}}\n" for n in range(count))
        (folder / "many.yaml").write_text(f"schema: 1\nstacks:\n{stacks}")
        seconds = median_seconds("check", "--all", "-f", "many.yaml", cwd=folder, runs=3)
        print(f"check --all of {count} stacks: {seconds:.2f} s")
    project = Project(folder / "loud")
    for megabytes in (1, 500):
        project.add("loud", build={"script": f"seq -f '%099.0f' {megabytes * 10_000}; exit 1"})
        run = project("build", "--only=loud", program=(sys.executable, "-c", WITH_PEAK_MEMORY), expect=1)
        print(f"peak memory with a {megabytes} MB log: {int(run.stderr.split()[-1]) / 1000:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
