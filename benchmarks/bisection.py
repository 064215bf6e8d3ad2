"""Finds one commit among 64, on real attention kernels, and compares that with one cold build of the bad side.

    python benchmarks/bisection.py [--small]

Two of the commits change a kernel. The culprit breaks the package's import, so each trial builds and tests an image.
"""

import argparse
import json
import shutil
import sys
import tempfile
import uuid
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from bench import Bench, isolate
from cold import COLD
from timing import timed
from workload import Kernels, path_of

from support import services
from support.cli import imgbuild
from support.web import serving

COMMITS, CULPRIT, TOUCHING_A_KERNEL = 64, 42, (13, 55)
SMALL = {"fmha_fwd_d32_bf16": 2}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="16 kernels, instead of the 68 of the first build")
    batches = SMALL if parser.parse_args().small else COLD
    with (
        tempfile.TemporaryDirectory() as scratch,
        serving(Path(scratch, "web")) as web,
        services.registry() as registry,
    ):
        isolate(scratch, registry)
        kernels = Kernels(Path(scratch))
        names = kernels.first_batches(batches)
        bench = Bench(Path(scratch), web, registry, kernels)
        project, run = bench.project, uuid.uuid4().hex

        def changed(name, mark):  # so that ccache has nothing from an earlier run
            return {path_of(name): f'{kernels.every[name]}\nstatic_assert(sizeof("{run} {name} {mark}"));\n'}

        bench.pin(names, {path: text for name in names for path, text in changed(name, 0).items()})
        project("build", "--only=python-packages", "--only=hip-cmake", "--only=hip-ninja")
        shutil.copy(project.folder / "imgbuild.lock", project.folder / "good.lock")
        commits = []
        for number in range(1, COMMITS + 1):
            kernel = names[number % len(names)]
            files = changed(kernel, number) if number in TOUCHING_A_KERNEL else {"notes": str(number)}
            commits.append(
                bench.repository.commit({"attention/__init__.py": "import gone"} if number == CULPRIT else files)
            )
        project.stack["pins"]["attention"] = commits[-1]
        project("lock")

        with timed() as cold:
            built = project("build", "--tag", "imgbuild-test/bisection", expect=1).named("artefacts")["attention"]
        with timed() as search:
            found = imgbuild("bisect", "good.lock", "imgbuild.lock", "--json", cwd=project.folder, timeout=7200).json
    assert (built["ccache"]["hits"], found["commit"]) == (0, commits[CULPRIT - 1])
    figures = {
        "cold_seconds": cold.seconds,
        "bisect_seconds": search.seconds,
        "cold_builds": search.seconds / cold.seconds,
    }
    counts = {name: found[name] for name in ("builds", "ccache_hits", "ccache_misses")}
    print(json.dumps({name: round(figure, 2) for name, figure in figures.items()} | counts))


if __name__ == "__main__":
    main()
