"""vLLM's whole wheel, HIP extensions included, from its sdist through the shipped component file.

It is compiled by Debian's hipcc against the stand-in for a ROCm torch, and takes about an hour of processor time.
"""

from pathlib import Path

import pytest

from support.cli import imgbuild
from support.repositories import Repository

pytestmark = pytest.mark.extended


def test_it_builds_links_and_imports(project, web, tag):
    # A stand-in for Triton's repository, from which the build only copies Python files.
    triton = Repository(web, "triton-lang/triton")
    triton.git("tag", "v3.6.0", triton.commit({"python/triton_kernels/triton_kernels/__init__.py": ""}))
    project.stack |= {"toolchains": ["debian-torch2.9"], "cutoff": "2026-06-16", "pins": {"vllm": "0.21.0"}}
    project.components["vllm"] = {"sdist": "vllm"}

    run = project("build", f"--mirror=https://github.com/={web.url}/", "--tag", tag, timeout=4 * 3600)

    checks = run.named("checks")
    assert [checks[name]["status"] for name in ("gpu-code", "linking", "imports")] == ["pass"] * 3
    counts = run.named("artefacts")["vllm"]["ccache"]
    assert counts is None or counts["hits"] + counts["misses"] > 30  # None if an earlier run has built it
    binaries = imgbuild("audit", tag, "--json").json["binaries"]
    extensions = {
        Path(one["path"]).name.partition(".")[0]: one["archs"] for one in binaries if one["package"] == "vllm"
    }
    assert extensions == {name: ["gfx950"] for name in ("_C", "_moe_C", "_rocm_C")}
