"""A stand-in for vLLM's build."""

import os
from importlib import metadata
from pathlib import Path

import jinja2  # noqa: F401
import torch
from packaging.version import Version
from stand_in import archs_from, compile_with_cmake, holds, require, setup

SUPPORTED = {"gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1101", "gfx1200", "gfx1201"}

require(torch.version.hip, "its torch is not the ROCm one")
require(os.environ.get("VLLM_TARGET_DEVICE", "rocm") == "rocm", "this is not a ROCm build")
require(holds(Path(os.environ.get("TRITON_KERNELS_SRC_DIR", ""), "__init__.py")), "it would clone triton")
archs = [arch for arch in archs_from("PYTORCH_ROCM_ARCH") if arch in SUPPORTED]  # it drops the rest without a word
require(archs, "no supported arch remains")

# A shallow checkout has no tag for setuptools-scm to count from.
version = os.environ.get("VLLM_VERSION_OVERRIDE", "0.1.dev1")
if Version(version).release < (0, 22):
    compile_with_cmake(archs, "vllm._C", "vllm._moe_C", "vllm._rocm_C")
else:
    require(Version(metadata.version("torch")).release >= (2, 10), "torch's stable ABI lacks headers that it includes")
    compile_with_cmake(archs, "vllm._C", "vllm._C_stable_libtorch", "vllm._moe_C_stable_libtorch", "vllm._rocm_C")
lines = [line for file in Path("requirements").iterdir() for line in file.read_text().splitlines()]
requires = [line.partition("#")[0] for line in lines if line and not line.startswith("-")]
setup("vllm", version, ["vllm"], requires)
