"""Runs as flash-attn's build script for benchmarks/projection.py, and times samples of its real compile commands.

Its argument has the settings of the steps. It prints what it finds as one line of JSON, and builds no wheel.
"""

import json
import os
import random
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, "/steps")
import batches
import calls
import generator
import kernels
import schedule

SETTINGS = json.loads(sys.argv[1])
DIRECTIONS = ("fwd", "fwd_appendkv", "fwd_splitkv", "bwd")


def timed(command, env=None):
    """CPU seconds and peak GiB, with its children."""
    process = subprocess.Popen(command, env=os.environ | (env or {}), stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return {"seconds": usage.ru_utime + usage.ru_stime, "gib": usage.ru_maxrss / 2**20}


def real_commands():
    """By source. setup.py runs as far as ninja, which only lists them."""
    ninja, fake = shutil.which("ninja"), Path("/tmp/fake/ninja")
    fake.parent.mkdir()
    fake.write_text(f"#!/bin/sh\n[ $1 = --version ] && exec {ninja} $1\n{ninja} -t commands >/tmp/commands; exit 1\n")
    fake.chmod(0o755)
    path = {"PATH": f"{fake.parent}:{os.environ['PATH']}"}
    done = subprocess.run(["python", "setup.py", "build_ext"], env=os.environ | path, capture_output=True, text=True)
    assert Path("/tmp/commands").exists(), done.stderr
    found = (calls.Call.parse(shlex.split(line), Path.cwd()) for line in Path("/tmp/commands").read_text().splitlines())
    return {call.source.stem: call for call in found}


def generated(choice):
    """The folder of the sources that imgbuild has the generator write for this choice."""
    settings, folder = SETTINGS["choices"][choice], Path("/tmp", choice)
    for part in (Path(settings["script"]).parent, Path(settings["callers"]).parent):
        shutil.copytree(part, folder / part)
    generator.prepare(settings, folder, folder / "record.json")
    for direction in DIRECTIONS:
        flags = ["-d", direction, "--output_dir", folder / "build", "--receipt=2", "--optdim=32,64,128,256"]
        subprocess.run([sys.executable, folder / settings["script"], *flags], check=True)
    return folder / "build"


def object_of(source):
    return Path("/tmp", f"{calls.short(str(source))}.o")


def compile_like(call, source, env=None):
    return timed([*call.before, "-x", "hip", source, *call.after, "-o", object_of(source)], env)


def as_one(commands, batch):
    unity = Path("/tmp", f"batch_{batch[0]}.hip")
    unity.write_text(batches.as_one([commands[name].source for name in batch], SETTINGS["batches"]["private"]))
    return unity


def time_family(commands, batch):
    """One of the batch's sources as the baseline compiles it, and the batch as imgbuild does."""
    call, unity = commands[random.Random(batch[0]).choice(batch)], as_one(commands, batch)
    together, alone = compile_like(call, unity, calls.HUGE_PAGES), compile_like(call, call.source)
    bundler = subprocess.getoutput("hipcc -print-prog-name=clang-offload-bundler 2>/dev/null")
    difference = kernels.difference(object_of(call.source), object_of(unity), bundler)
    print(batch[0][:40], len(batch), together, alone, difference, flush=True)
    return {"size": len(batch), "together": together, "alone": alone, "difference": difference}


def sample_batches(names):
    """One by lot for each kind of kernel and head size. The two types take turns, since they cost about the same."""
    jobs = [job for job in schedule.jobs_by_call(names, SETTINGS).values() if job and job.kind == "batch"]
    families = sorted({job.family for job in jobs})
    chosen = [family for at, family in enumerate(families) if at % 4 in (0, 3)]
    return {one: random.Random(one).choice([job.sources for job in jobs if job.family == one]) for one in chosen}


def largest_batches(names):
    """For their memory: the fullest batch of each heavy kind at the largest head size."""
    jobs = [job for job in schedule.jobs_by_call(names, SETTINGS).values() if job]
    families = ("fmha_fwd_d256_bf16", "fmha_fwd_splitkv_d256_bf16")  # all backward batches are full
    return {one: max((job.sources for job in jobs if job.family == one), key=len) for one in families}


def main():
    commands, folders = real_commands(), {choice: generated(choice) for choice in SETTINGS["choices"]}
    sources = {choice: sorted(path.stem for path in folder.glob("*.cpp")) for choice, folder in folders.items()}
    lone = {name: call for name, call in commands.items() if not schedule.family_of(name, SETTINGS)}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        samples = sample_batches(sources["all"])
        families = {family: pool.submit(time_family, commands, batch) for family, batch in samples.items()}
        others = {f"baseline/{name}": pool.submit(compile_like, call, call.source) for name, call in lone.items()}
        others |= {
            f"{choice}/{name}": pool.submit(compile_like, lone[name], folder / f"{name}.cpp", calls.HUGE_PAGES)
            for choice, folder in folders.items()
            for name in sources[choice]
            if name in lone
        }
        others |= {
            f"largest/{family}": pool.submit(
                compile_like, commands[batch[0]], as_one(commands, batch), calls.HUGE_PAGES
            )
            for family, batch in largest_batches(sources["all"]).items()
        }
    facts = {
        "folders": {name: str(call.source.parent) for name, call in commands.items()},
        "sources": sources,
        "families": {family: future.result() for family, future in families.items()},
        "others": {name: future.result() for name, future in others.items()},
    }
    print("timings", json.dumps(facts))


main()
