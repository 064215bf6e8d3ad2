"""Times builds beside a single-chain Dockerfile, on real attention kernels. It needs root.

    eval "$(scripts/engine start)"; python benchmarks/rebuilds.py [--cold | --shares | --projection] [--json]

Both sides start from the same toolchain image, run on fresh engines, and skip smoke tests. Progress goes to stderr.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from bench import Bench, isolate
from cold import cold, shares
from projection import projection
from warm import warm
from workload import Kernels

from support import services
from support.web import serving


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.set_defaults(measure=warm)
    choice = parser.add_mutually_exclusive_group()
    for measure, meaning in (
        (cold, "a first build of 68 kernels, instead of the builds after it"),
        (shares, "a first build in two shares, on two engines of one core each"),
        (projection, "all of Flash Attention, from samples"),
    ):
        choice.add_argument(f"--{measure.__name__}", dest="measure", action="store_const", const=measure, help=meaning)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder, "www")) as web,
        services.registry() as registry,
    ):
        isolate(folder, registry)
        figures = args.measure(Bench(Path(folder), web, registry, Kernels(Path(folder))))
    print(json.dumps(figures, indent=1) if args.json else "\n".join(f"{name}: {one}" for name, one in figures.items()))


if __name__ == "__main__":
    main()
