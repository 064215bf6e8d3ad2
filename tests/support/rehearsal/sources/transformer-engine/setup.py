"""A stand-in for TransformerEngine's build."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pybind11  # noqa: F401
import torch  # noqa: F401
from stand_in import archs_from, compile_with_cmake, holds, require, setup


def succeeds(*command):
    return subprocess.run(command).returncode == 0


require(os.environ.get("NVTE_USE_ROCM") == "1" and os.environ.get("NVTE_FRAMEWORK") == "pytorch", "wrong framework")
require("NVTE_RELEASE_BUILD" not in os.environ, "a release build has no torch extension")
require(os.environ.get("NVTE_SKIP_SUBMODULE_CHECKS_DURING_BUILD") == "1", "it would update its submodules")
for submodule in ("hipify_torch", "aotriton", "aiter", "aiter/3rdparty/composable_kernel"):
    require(holds(f"3rdparty/{submodule}/revision"), f"{submodule} is not at the commit's revision")
    require(Path("3rdparty", submodule, ".git").exists(), f"CMake cannot read the commit of {submodule}")
require(shutil.which("pkg-config") and Path("/usr/include/lzma.h").exists(), "aotriton finds no liblzma")

# aotriton makes a venv and runs pip in it. It ignores pip's failure, and then needs the packages.
require(os.environ.get("PIP_NO_INDEX"), "aotriton would install unlocked packages")
require(succeeds(sys.executable, "-m", "venv", "--without-pip", "aotriton-venv"), "aotriton cannot make its venv")
require(succeeds("aotriton-venv/bin/python", "-c", "import filelock, numpy, pandas"), "aotriton lacks its packages")

archs = archs_from("NVTE_ROCM_ARCH") or ["gfx942", "gfx950"]
for arch in {"gfx942", "gfx950"}.intersection(archs):
    script = "transformer_engine/common/aotriton/CMakeLists.txt"
    require(succeeds("cmake", f"-DARCH={arch}", "-P", script), f"there are no aotriton images for {arch}")

compile_with_cmake(archs, "transformer_engine_torch")
commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], text=True).strip()
version = f"{Path('build_tools/VERSION.txt').read_text().strip()}+{commit}"
requires = ["pydantic", "importlib-metadata>=1.0", "packaging", "torch>=2.1", "einops", "onnxscript", "onnx"]
setup("transformer_engine", version, ["transformer_engine"], requires)
