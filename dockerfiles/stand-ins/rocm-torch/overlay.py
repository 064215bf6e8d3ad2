"""overlay.py HIP_VERSION: gives the CPU torch of this Python what an extension's build needs of a ROCm torch."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from torch.utils.hipify.hipify_python import hipify

TORCH = Path(torch.__file__).parent
INCLUDE, LIB = Path(sys.prefix, "include"), Path(sys.prefix, "lib")
# hipify chooses its rules by a header's place in torch's source tree.
SOURCE_PLACES = {
    "c10/cuda": "c10/cuda",
    "ATen/cuda": "aten/src/ATen/cuda",
    "ATen/native/cuda": "aten/src/ATen/native/cuda",
}
FEATURES = {"ROCM": 1, "CUDNN": 0, "CUSPARSELT": 0, "HIPSPARSELT": 0, "MAGMA": 0}
CMAKE = """
list(APPEND CMAKE_PREFIX_PATH {prefix})
{original}
set(HIP_FOUND TRUE)
target_compile_definitions(torch INTERFACE USE_ROCM __HIP_PLATFORM_AMD__ TORCH_HIP_VERSION={hip_number})
target_include_directories(torch INTERFACE /opt/rocm/include)
target_link_libraries(torch INTERFACE {prefix}/lib/libc10_hip.so {prefix}/lib/libtorch_hip.so)
target_link_libraries(torch INTERFACE /opt/rocm/lib/libamdhip64.so)
"""
# Everywhere else torch stays the CPU build that it is.
CLAIM = """{original}
import os
if os.environ.get("PYTORCH_ROCM_ARCH"):  # set for each build of GPU code
    hip = {version!r}
"""


def add_hip_headers() -> None:
    """A CPU torch ships the CUDA headers, and the translator that a ROCm build runs on them."""
    with tempfile.TemporaryDirectory() as tree:
        for installed, source in SOURCE_PLACES.items():
            shutil.copytree(INCLUDE / installed, Path(tree, source))
        kinds = (".h", ".cuh")
        hipify(tree, output_directory=tree, extensions=kinds, header_extensions=kinds, hip_clang_launch=True)
        for installed, source in SOURCE_PLACES.items():
            translated = Path(tree, source.replace("cuda", "hip"))
            shutil.copytree(translated, INCLUDE / installed.replace("cuda", "hip"), dirs_exist_ok=True)
    # CMake would have generated these two.
    (INCLUDE / "c10/hip/impl/hip_cmake_macros.h").write_text("#pragma once\n#define C10_HIP_BUILD_SHARED_LIBS\n")
    switches = "".join(f"#define AT_{name}_ENABLED() {on}\n" for name, on in FEATURES.items())
    (INCLUDE / "ATen/hip/HIPConfig.h").write_text(f'#pragma once\n{switches}#define NVCC_FLAGS_EXTRA ""\n')
    # aiter looks where pip's torch keeps them.
    for folder in ("ATen", "c10", "caffe2", "pybind11", "torch"):
        (TORCH / "include" / folder).symlink_to(INCLUDE / folder)


def add_library(symbols: Path) -> None:
    """Its functions abort. The list is fixed, so that `linking` still finds a symbol that is not on it."""
    names = [line for line in symbols.read_text().splitlines() if line and not line.startswith("#")]
    source = "#include <stdlib.h>\n" + "".join(f"void {name}(void) {{ abort(); }}\n" for name in names)
    library = LIB / f"{symbols.stem}.so"
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", f"-Wl,-soname,{library.name}", "-o", str(library)]
    subprocess.run(command, input=source, text=True, check=True)
    (TORCH / "lib" / library.name).symlink_to(library)


def claim_rocm(hip_version: str) -> None:
    version, cmake = TORCH / "version.py", TORCH / "share/cmake/Torch/TorchConfig.cmake"
    version.write_text(CLAIM.format(original=version.read_text(), version=hip_version))
    major, minor = map(int, hip_version.split(".")[:2])
    cmake.write_text(CMAKE.format(original=cmake.read_text(), prefix=sys.prefix, hip_number=major * 100 + minor))
    builder = TORCH / "utils/cpp_extension.py"
    builder.write_text(
        builder.read_text().replace("torch.cuda._is_compiled() and torch.version.hip", "torch.version.hip")
    )


if __name__ == "__main__":
    add_hip_headers()
    for symbols in Path(__file__).parent.glob("*.symbols"):
        add_library(symbols)
    claim_rocm(sys.argv[1])
