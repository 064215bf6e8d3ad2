"""Times the commands that need no build, and measures how memory and processes grow with a build.

eval "$(scripts/engine start)"; python benchmarks/commands.py
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.cli import imgbuild
from support.projects import Project, package
from support.services import docker

RUNS = 9
TAG = "imgbuild-benchmark/loud"
# The largest of imgbuild itself and its children, among which is the pytest that runs the smoke tests.
WITH_PEAK_MEMORY = (
    "import atexit, resource as r, sys; from imgbuild.cli.main import main;"
    "peak = lambda: max(r.getrusage(who).ru_maxrss for who in (r.RUSAGE_SELF, r.RUSAGE_CHILDREN));"
    "atexit.register(lambda: print(peak(), file=sys.stderr));"
    "main()"
)


def median_seconds(*args, cwd, runs=RUNS):
    def once():
        started = time.monotonic()
        imgbuild(*args, cwd=cwd)
        return time.monotonic() - started

    return statistics.median(once() for _ in range(runs))


def seconds_to_lock(folder, count):
    """Each stack takes its packages from a locked parent, so this times the bookkeeping and not the index."""
    project = Project(folder)
    project.stack["pip"] = ["transformers"]
    project("lock")
    project.other_stacks = {f"s{number}": {"extends": "mine"} for number in range(count)}
    project.save()
    return median_seconds("lock", "--all", cwd=folder, runs=1)


def peak_megabytes(project, *args, **options):
    run = project("build", *args, program=(sys.executable, "-c", WITH_PEAK_MEMORY), **options)
    return round(int(run.stderr.split()[-1]) / 1000)


def most_buildx(project, count):
    for number in range(count):
        project.add(f"c{number}")
    with ThreadPoolExecutor(1) as pool:
        build, most = pool.submit(project, "build", *(f"--only={name}" for name in project.components)), 0
        while not wait([build], timeout=0.2).done:
            listing = subprocess.run(["ps", "-eo", "args"], capture_output=True, text=True).stdout
            most = max(most, len(re.findall(r"^\S*docker-buildx .*--target", listing, re.M)))
    build.result()
    return most


def main(folder):
    for args in (["--help"], ["check"], ["plan"], ["render", "-o", "out"]):
        print(f"imgbuild {' '.join(args)}: {median_seconds(*args, cwd=folder):.2f} s")
    for count in (50, 500):
        stacks = "".join(f"  s{n}: {{extends: verl, pins: {{vllm: pr/{n}}}}}\n" for n in range(count))
        (folder / "many.yaml").write_text(f"schema: 1\nstacks:\n{stacks}")
        seconds = median_seconds("check", "--all", "-f", "many.yaml", cwd=folder, runs=3)
        print(f"check --all of {count} stacks: {seconds:.2f} s")
    for count in (30, 300):
        print(f"lock --all of {count} stacks: {seconds_to_lock(folder / f'lock-{count}', count):.2f} s")
    project = Project(folder / "loud")
    for megabytes in (1, 500):
        project.add("loud", build={"script": f"seq -f '%099.0f' {megabytes * 10_000}; exit 1"})
        print(f"peak memory with a {megabytes} MB log: {peak_megabytes(project, '--only=loud', expect=1)} MB")
    for megabytes in (1, 500):
        code = f"def self_test():\n    for _ in range({megabytes * 10_000}): print('x' * 99)\n    return True"
        project.add("loud", package("loud", code=code), probes={"loud": {"module": "self_test", "args": ["loud"]}})
        print(f"peak memory with a probe that prints {megabytes} MB: {peak_megabytes(project, '-t', TAG)} MB")
    docker("rmi", TAG)
    for count in (6, 24):
        print(f"most buildx processes for {count} components: {most_buildx(Project(folder / f'wide-{count}'), count)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
