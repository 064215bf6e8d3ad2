"""A stand-in for aiter's build, from before it had a switch to leave triton alone."""

import importlib.util
import os
import subprocess

from stand_in import archs_from, compile_with_hipcc, holds, require, setup

subprocess.run(["bash", ".github/scripts/install_triton.sh"])  # its failure is swallowed
require(importlib.util.find_spec("triton"), "the ROCm triton is gone")
require(holds("3rdparty/composable_kernel/revision"), "Composable Kernel is not at the commit's revision")

import flydsl  # noqa: E402, F401

if os.environ.get("PREBUILD_KERNELS", "0") != "0":
    require(archs_from("GPU_ARCHS"), "without GPU_ARCHS it asks a GPU")
    compile_with_hipcc(archs_from("GPU_ARCHS"), "aiter.module_norm")
requires = ["pybind11>=3.0.1", "ninja", "pandas", "einops", "psutil", "packaging", "flydsl==0.1.6"]
setup("amd-aiter", os.environ.get("SETUPTOOLS_SCM_PRETEND_VERSION", "0.1.0"), ["aiter"], requires)
