"""Times rebuilds beside a single-chain Dockerfile, on real attention kernels. Needs root and about 40 minutes.

    eval "$(scripts/engine start)"; python benchmarks/rebuilds.py [--kernels N]

Both sides start from the same toolchain image, run on fresh engines, and skip smoke tests.
"""

import argparse
import os
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from workload import Baseline, kernel_commits

from support import services
from support.projects import Project
from support.repositories import Repository
from support.services import docker
from support.web import serving

ARCH = "gfx950"
JOBS = 64
MANIFESTS = "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"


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


class Benchmark:
    def __init__(self, folder, web, registry, redis, kernels):
        self.registry = registry
        self.redis = redis
        self.store = f"{registry}/store"
        repository = Repository(web, "attention")
        self.commits = kernel_commits(repository, kernels, folder)
        self.project = Project(folder / "project")
        self.project.stack = {"extends": "starter", "archs": [ARCH], "pins": {}}
        self.project.pin("attention", self.commits["first"], git=repository.url, build={"compiles": "gpu", "weight": 9})
        run = self.project("build", "--only=toolchain", "--only=build-tools", "--store", self.store)
        toolchain = f"{self.store}:build-tools-{run.named('artefacts')['build-tools']['key']}"
        self.baseline = Baseline(folder / "baseline", self.project, toolchain, repository.url, f"{registry}/cache")

    def ours(self, engine, commit, *flags):
        self.project.stack["pins"]["attention"] = self.commits[commit]
        flags = ("--no-smoke", "--max-jobs", JOBS, "--remote-ccache", self.redis, "--tag", "ours", *flags)
        with timed() as timing:
            run = self.project("build", *flags, env=engine.env)
        parts = [*run.json["artefacts"], run.json["assembly"]]
        return timing, ", ".join(work_on(part) for part in parts if part["action"] != "reuse") or "all reused"

    def theirs(self, engine, commit, *flags):
        with timed() as timing:
            self.baseline.build(engine, self.commits[commit], ARCH, *flags)
        return timing

    def pushed_layers(self, engine, image):
        docker("tag", image, remote := f"{self.registry}/{image}:{uuid.uuid4().hex}", env=engine.env)
        docker("push", remote, env=engine.env)
        url = f"http://{self.registry}/v2/{image}/manifests/{remote.rpartition(':')[2]}"
        layers = requests.get(url, headers={"Accept": MANIFESTS}, timeout=60).json()["layers"]
        return {layer["digest"]: layer["size"] for layer in layers}

    def run(self):
        with services.second_engine(store="containerd") as engine:
            self.project("build", "--only=toolchain", "--only=build-tools", "--store", self.store, env=engine.env)
            compare("cold", self.ours(engine, "first"), self.theirs(engine, "first"))
            ours = sorted((self.ours(engine, "first") for _ in range(5)), key=lambda run: run[0])
            compare("nothing changed, median of 5", ours[2], sorted(self.theirs(engine, "first") for _ in range(5))[2])
            report("nothing changed, slowest of 5", *ours[-1])
            self.project.comment = "# Written by the benchmark.\n"
            report(
                "--max-jobs, a mirror and a comment changed",
                *self.ours(engine, "first", "--max-jobs=1", "--mirror=http://a/=http://b/"),
            )

            # Not timed: what a team's CI has published by the next morning.
            self.ours(engine, "first", "--store", self.store)
            self.theirs(engine, "first", self.baseline.cache_to)
            before = {image: self.pushed_layers(engine, image) for image in ("ours", "baseline")}

            compare("new commit, no kernel changed", self.ours(engine, "no kernel"), self.theirs(engine, "no kernel"))
            for image, known in before.items():
                new = sum(size for digest, size in self.pushed_layers(engine, image).items() if digest not in known)
                report(f"bytes pushed by {image}", new)
            size = "du -cb /opt/venv/lib/*/site-packages/attention* | tail -n1 | cut -f1"
            report("bytes installed", docker("run", "--rm", "--network=none", "ours", "sh", "-c", size, env=engine.env))
            report("one kernel changed", *self.ours(engine, "one kernel"))
        with services.second_engine(store="containerd") as engine:
            ours = self.ours(engine, "no kernel", "--store", self.store, "--store-read-only")
        with services.second_engine(store="containerd") as engine:
            compare("empty builder, that new commit", ours, self.theirs(engine, "no kernel", self.baseline.cache_from))


def work_on(artefact):
    hits = f" ({counts['hits']} hits, {counts['misses']} misses)" if (counts := artefact["ccache"]) else ""
    return f"{artefact['action']} {artefact['name']} {artefact['seconds']:.0f} s{hits}"


def report(case, *facts):
    print(f"{case}: {'; '.join(map(str, facts))}", flush=True)


def compare(case, ours, theirs):
    timing, work = ours
    report(case, f"imgbuild {timing}", work, f"baseline {theirs}", f"{theirs.seconds / timing.seconds:.2f} x as fast")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kernels", type=int, default=16)
    kernels = parser.parse_args().kernels
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder, "www")) as web,
        services.registry() as registry,
        services.redis("benchmark") as redis,
    ):
        os.environ["IMGBUILD_CACHE_DIR"] = f"{folder}/cache"
        Benchmark(Path(folder), web, registry, redis, kernels).run()


if __name__ == "__main__":
    main()
