"""A first build: beside the baseline, and in two shares beside one."""

import json
import shutil
import tempfile
from pathlib import Path

from bench import compared, say

from imgbuild.files import DOCKERFILES
from support import services
from support.services import docker

# 44 backward and 24 forward sources. Of all that can be called, 65% are backward too.
# The head size is the cheapest, so that the baseline ends within half an hour. The larger ones gain as much.
COLD = {
    "fmha_bwd_d32_bf16": 2,
    "fmha_bwd_convert_dq_d32_bf16": 1,
    "fmha_fwd_d32_bf16": 1,
    "fmha_fwd_splitkv_d32_bf16": 1,
}
SHARED = {"fmha_bwd_d32_bf16": 1, "fmha_fwd_d32_bf16": 1, "fmha_fwd_splitkv_d32_bf16": 1}
COUNT_IDENTICAL = """
import pathlib, subprocess, kernels
bundler = subprocess.getoutput("hipcc -print-prog-name=clang-offload-bundler 2>/dev/null")
def read(side):
    objects = [path for path in pathlib.Path(side).glob("*.o") if b"hip_fatbin" in path.read_bytes()]
    return [kernels.contents(path, bundler) for path in objects]
ours, theirs = read("ours"), read("baseline")
batched = {key: content for one in ours for key, content in one.items()}
has_kernel = lambda one: any(kind == "machine code" for kind, _, _ in one)
print(sum(has_kernel(one) and all(batched.get(key) == content for key, content in one.items()) for one in theirs))
"""


def identical_kernels(bench, engine):
    """The baseline's objects whose machine code, descriptors, metadata and entry points are all in imgbuild's image."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(DOCKERFILES / "steps/kernels.py", folder)
        for image in ("ours", "baseline"):
            Path(folder, image).mkdir()
            copy = f"cp /opt/venv/lib/*/site-packages/attention/*.o /objects/{image}"
            docker("run", "--rm", "--network=none", "-v", f"{folder}:/objects", image, "sh", "-c", copy, env=engine.env)
        inside = ["--rm", "--network=none", "-v", f"{folder}:/objects", "-w", "/objects", "baseline"]
        return int(docker("run", *inside, "python", "-Bc", COUNT_IDENTICAL, env=engine.env))


def cold(bench):
    commit = bench.start(names := bench.kernels.first_batches(COLD), {"keep-objects": ""})
    with bench.engine() as engine:
        say(*(ours := bench.ours(engine, commit, "--tag=ours")))
        figures = compared(ours, bench.theirs(engine, commit))
        manifest = docker("run", "--rm", "--network=none", "ours", "cat", "/opt/imgbuild/manifest.json", env=engine.env)
        batches = json.loads(manifest)["components"]["attention"]["batches"]
        return figures | {"kernels": len(names), "identical_kernels": identical_kernels(bench, engine), **batches}


def shares(bench):
    """The component alone. Every engine starts with the toolchain."""
    commit, only = bench.start(names := bench.kernels.first_batches(SHARED)), "--only=attention"
    with bench.engine(cores={0}) as engine:
        one, work = bench.ours(engine, commit, only, "--store", bench.store, "--store-read-only")
        say(f"one engine {one}", work)
    with (
        bench.engine(cores={0}) as engine,
        bench.engine(cores={1}) as other,
        services.context_of(other, known_to=engine) as context,
    ):
        builders = ["--builder=default", f"--builder={context}"]
        two = bench.ours(engine, commit, only, "--shares=2", *builders, "--store", bench.store)
    return compared(two, one) | {"kernels": len(names)}
