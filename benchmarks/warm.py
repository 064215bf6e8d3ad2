"""Builds after the first, on 16 forward kernels."""

import uuid

import requests
from bench import compared, say
from workload import path_of

from support import services
from support.services import docker

MANIFESTS = "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"
INSTALLED_BYTES = "du -cb /opt/venv/lib/*/site-packages/attention* | tail -n1 | cut -f1"


def pushed_layers(bench, engine, image):
    docker("tag", image, remote := f"{bench.registry}/{image}:{uuid.uuid4().hex}", env=engine.env)
    docker("push", remote, env=engine.env)
    url = f"http://{bench.registry}/v2/{image}/manifests/{remote.rpartition(':')[2]}"
    layers = requests.get(url, headers={"Accept": MANIFESTS}, timeout=60).json()["layers"]
    return {layer["digest"]: layer["size"] for layer in layers}


def alone(ours):
    say(*ours)
    return {"seconds": round(ours[0].seconds, 2), "work": ours[1]}


def warm(bench):
    with services.redis("benchmark") as redis:
        return dict(cases(bench, redis))


def cases(bench, redis):
    def ours(engine, commit, *flags):
        return bench.ours(engine, commit, "--tag=ours", "--remote-ccache", redis, *flags)

    names = [name for name in bench.kernels.every if name.startswith("fmha_fwd_d128_bf16_")][:16]
    bench.kernels.settings["batches"]["size"] = 8  # so that there is a batch which the changed kernel is not in
    first, baseline = bench.start(names), bench.baseline
    no_kernel = bench.repository.commit({"attention/__init__.py": "CHANGED = True\n"})
    one_kernel = bench.repository.commit({path_of(names[0]): bench.kernels.every[names[0]] + "\nint changed = 1;\n"})
    with bench.engine() as engine:
        yield "cold", compared(ours(engine, first), bench.theirs(engine, first))
        again = sorted(ours(engine, first) for _ in range(5)), sorted(bench.theirs(engine, first) for _ in range(5))
        yield "nothing changed, median of 5", compared(again[0][2], again[1][2])
        bench.project.comment = "# Written by the benchmark.\n"
        yield "jobs, a mirror and a comment", alone(ours(engine, first, "--max-jobs=1", "--mirror=http://a/=http://b/"))

        # Not timed: what a team's CI has published by the next morning.
        ours(engine, first, "--store", bench.store)
        bench.theirs(engine, first, baseline.cache_to)
        before = {image: pushed_layers(bench, engine, image) for image in ("ours", "baseline")}

        yield "new commit, no kernel changed", compared(ours(engine, no_kernel), bench.theirs(engine, no_kernel))
        for image, known in before.items():
            now = pushed_layers(bench, engine, image)
            yield f"bytes pushed by {image}", sum(size for digest, size in now.items() if digest not in known)
        installed = docker("run", "--rm", "--network=none", "ours", "sh", "-c", INSTALLED_BYTES, env=engine.env)
        yield "bytes installed", int(installed)
        yield "one kernel changed", alone(ours(engine, one_kernel))
    with bench.engine(with_toolchain=False) as engine:
        on_empty = ours(engine, no_kernel, "--store", bench.store, "--store-read-only")
    with bench.engine(with_toolchain=False) as engine:
        yield "empty builder, that new commit", compared(on_empty, bench.theirs(engine, no_kernel, baseline.cache_from))
