"""One set of kernels, ready to be built by imgbuild and by the baseline."""

import os
import sys
from contextlib import contextmanager

from timing import timed
from workload import Baseline

from support import services
from support.projects import Project
from support.repositories import Repository

ARCH = "gfx950"
JOBS = 64


class Bench:
    def __init__(self, folder, web, registry, kernels):
        self.registry, self.store, self.kernels = registry, f"{registry}/store", kernels
        self.repository = Repository(web, "attention")
        self.project = Project(folder / "project")
        self._folder = folder

    def pin(self, names, more=None):
        """Commits the kernels, and makes them a component. Returns the commit."""
        commit, settings = self.kernels.commit(self.repository, names, more), self.kernels.settings
        build = {"compiles": "gpu", "weight": 9, "batches": settings["batches"], "compile_seconds": settings["seconds"]}
        self.project.stack = {"extends": "starter", "archs": [ARCH], "pins": {}}
        self.project.pin("attention", commit, git=self.repository.url, build=build)
        return commit

    def start(self, names, more=None):
        """Also puts the toolchain in the store, and prepares the baseline."""
        commit = self.pin(names, more)
        key = self.get_toolchain().named("artefacts")["build-tools"]["key"]
        self.toolchain = f"{self.store}:build-tools-{key}"
        cache = f"{self.registry}/cache"
        self.baseline = Baseline(self._folder / "baseline", self.project, self.toolchain, self.repository.url, cache)
        return commit

    def get_toolchain(self, env=None):
        return self.project("build", "--only=toolchain", "--only=build-tools", "--store", self.store, env=env)

    @contextmanager
    def engine(self, *, cores=None, with_toolchain=True):
        """A new engine, whose builds may use only those cores."""
        usual = os.sched_getaffinity(0)
        os.sched_setaffinity(0, cores or usual)
        with services.second_engine(store="containerd") as engine:
            os.sched_setaffinity(0, usual)
            if with_toolchain:
                self.get_toolchain(engine.env)
            yield engine

    def ours(self, engine, commit, *flags):
        self.project.stack["pins"]["attention"] = commit
        with timed() as timing:
            run = self.project("build", "--no-smoke", "--max-jobs", JOBS, *flags, env=engine.env, timeout=7200)
        parts = [part for part in (*run.json["artefacts"], run.json["assembly"]) if part and part["action"] != "reuse"]
        return timing, ", ".join(map(work_on, parts)) or "all reused"

    def theirs(self, engine, commit, *flags):
        with timed() as timing:
            self.baseline.build(engine, commit, ARCH, *flags)
        return timing


def isolate(folder, registry):
    """Keeps a run from the user's cache, and from Docker Hub."""
    os.environ["IMGBUILD_CACHE_DIR"] = f"{folder}/cache"
    # Locking asks the base's registry first. This one has no debian:forky, so the engine's own is used.
    os.environ["IMGBUILD_MIRRORS"] = f"docker.io/={registry}/hub/"


def work_on(artefact):
    hits = f" ({counts['hits']} hits, {counts['misses']} misses)" if (counts := artefact["ccache"]) else ""
    return f"{artefact['action']} {artefact['name']} {artefact['seconds']:.0f} s{hits}"


def say(*facts):
    print(*facts, sep="; ", file=sys.stderr, flush=True)


def compared(ours, theirs):
    timing, work = ours
    say(f"imgbuild {timing}", work, f"baseline {theirs}")
    figures = {
        "seconds": timing.seconds,
        "baseline_seconds": theirs.seconds,
        "speedup": theirs.seconds / timing.seconds,
    }
    return {name: round(figure, 2) for name, figure in figures.items()} | {"work": work}
