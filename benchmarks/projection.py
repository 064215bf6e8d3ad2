"""All of Flash Attention, projected from samples of its real build. The whole would take two cores a day."""

import json
import os
import re
import shlex
from collections import defaultdict
from pathlib import Path

from bench import ARCH, say
from timing import timed

from imgbuild.plan.kernels import generator_settings
from support import flash_attn
from support.steps import load_step

SHARES = 16
# The last build costs what an idle share does, and this allowance for pulling the shares, ccache's hits and the checks.
LAST_BUILD_SECONDS = 60
schedule = load_step("schedule")


def build_flash_attn(bench, build, *flags, **options):
    bench.project.stack = {
        "toolchains": ["debian-torch2.9"],
        "archs": [ARCH],
        "pins": {"flash-attn": flash_attn.VERSION},
    }
    bench.project.components["flash-attn"] = {"sdist": "flash-attn", "build": build}
    return bench.project("build", *flags, timeout=7200, **options)


def time_samples(bench):
    """As the component's own build, to have its environment, but with no ccache in the way."""
    choices = {choice: generator_settings("flash-attn", flash_attn.recipe(choice)) for choice in ("all", "grpo")}
    script = [
        "unset HIP_CLANG_PATH",
        f"export PYTORCH_ROCM_ARCH={ARCH} GPU_ARCHS={ARCH} IMGBUILD_ARCHS={ARCH}",
        f"python - {shlex.quote(json.dumps(bench.kernels.settings | {'choices': choices}))} <<'END'",
        Path(__file__).with_name("time_families.py").read_text(),
        "END",
    ]
    plain = {"compiles": "nothing", "generator": None, "batches": None, "compile_seconds": None}
    run = build_flash_attn(bench, plain | {"script": "\n".join(script)}, "--only=flash-attn", expect=1)  # no wheel
    log = Path(run.named("artefacts")["flash-attn"]["log"]).read_text()
    return json.loads(re.findall(r"^timings (.*)", log, re.M)[-1])


def time_an_idle_share(bench, samples):
    """What a share costs an empty builder besides its jobs, from the toolchain's pull to its own push."""
    settings, count = bench.kernels.settings, 256
    whole_families = settings | {"batches": settings["batches"] | {"size": 1000}}  # for fewer jobs than shares
    idle = min({*range(1, count + 1)} - {share for share, _, _ in jobs_of(samples, "all", whole_families, count)})
    build, store = {"batches": {"size": 1000}}, ("--store", bench.store)
    build_flash_attn(bench, build, "--only=toolchain", "--only=build-tools", *store)
    with bench.engine(with_toolchain=False) as engine, timed() as timing:
        only = f"--only=flash-attn.share-{idle}-of-{count}"
        run = build_flash_attn(bench, build, only, f"--shares={count}", *store, env=engine.env)
    say(f"an idle share {timing}", *(f"{one['name']} {one['seconds']:.0f} s" for one in run.json["artefacts"]))
    assert not run.json["artefacts"][-1]["ccache"]["misses"]
    return timing.seconds, run.json["artefacts"][-1]["seconds"]


def jobs_of(samples, choice, settings, shares=1):
    """Each job with its share and its call, in the order in which ninja starts them."""
    chosen, by_folder = set(samples["sources"][choice]), defaultdict(list)
    for name, folder in samples["folders"].items():
        if name in chosen or not name.startswith("fmha_"):
            by_folder[folder].append(name)
    for folder, names in sorted(by_folder.items()):
        jobs = schedule.jobs_by_call(names, settings)
        yield from (
            (share, name, jobs[name]) for name, share in sorted(schedule.shares_by_call(jobs, shares, folder).items())
        )


class Costs:
    """In CPU seconds. A family costs what its sample does, or the other type's. A batch is linear in its size."""

    def __init__(self, samples, settings):
        self._samples, self._settings = samples, settings
        self._families = {family.rpartition("_")[0]: sample for family, sample in samples["families"].items()}

    def alone(self, name, build="baseline"):
        if family := schedule.family_of(name, self._settings):
            return self._families[family.rpartition("_")[0]]["alone"]["seconds"]
        others = self._samples["others"]
        return others.get(f"{build}/{name}", others[f"baseline/{name}"])["seconds"]

    def of(self, job, choice):
        one = self.alone(job.sources[0], choice)
        if job.kind != "batch":
            return one
        sample = self._families[job.family.rpartition("_")[0]]
        return one + (sample["together"]["seconds"] - one) * (len(job.sources) - 1) / (sample["size"] - 1)


def wall_seconds(jobs):
    """Each starts on the first core that is free."""
    cores = [0.0] * os.cpu_count()
    for seconds in jobs:
        cores[cores.index(min(cores))] += seconds
    return max(cores)


def project(samples, settings, share_seconds, setup_seconds):
    """`setup_seconds` is a share's fixed cost less the toolchain. Only imgbuild is charged with it."""
    costs = Costs(samples, settings)
    baseline = wall_seconds(map(costs.alone, sorted(samples["folders"])))
    whole = {
        choice: wall_seconds(costs.of(job, choice) for _, _, job in jobs_of(samples, choice, settings))
        for choice in samples["sources"]
    }
    dealt = list(jobs_of(samples, "all", settings, SHARES))
    longest = max(
        wall_seconds(costs.of(job, "all") for share, _, job in dealt if share == number + 1) for number in range(SHARES)
    )
    one_builder, shared = share_seconds + whole["all"], 2 * share_seconds + longest + LAST_BUILD_SECONDS
    batches = [family["together"] for family in samples["families"].values()]
    figures = {
        "baseline_hours": baseline / 3600,
        **{f"{choice}_hours": (seconds + setup_seconds) / 3600 for choice, seconds in whole.items()},
        **{f"{choice}_speedup": baseline / (seconds + setup_seconds) for choice, seconds in whole.items()},
        "fixed_seconds_of_a_share": share_seconds,
        "longest_share_seconds": longest,
        "shared_hours": shared / 3600,
        "shared_speedup": one_builder / shared,
        "peak_gib": max(one["gib"] for one in (*batches, *samples["others"].values())),
        "families": len(samples["families"]),
        "identical_families": sum(not family["difference"] for family in samples["families"].values()),
    }
    return {name: round(figure, 2) for name, figure in figures.items()}


def projection(bench):
    samples = time_samples(bench)
    return project(samples, bench.kernels.settings, *time_an_idle_share(bench, samples))
