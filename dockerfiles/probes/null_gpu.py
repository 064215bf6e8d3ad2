"""Builds null_gpu.c, and describes its GPU to ROCm in the form of /sys/class/kfd/kfd/topology.

null_gpu.py LIBRARY    only builds it
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

SOURCE = Path(__file__).with_suffix(".c")
_COMPILERS = ("cc", "gcc", "clang", "/opt/rocm/llvm/bin/clang")
_FLAGS = ("-O1", "-shared", "-fPIC", "-ffreestanding", "-nostdlib")
# Settings of the image or its launch that would hide the GPU, or ask of it what it lacks.
_SETTINGS_IN_THE_WAY = ("AMD_LOG_", "HSA_", "HIP_", "ROCR_", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
_SETTINGS = {
    **{"HSA_ENABLE_SDMA": "0", "HSA_ENABLE_INTERRUPT": "0", "HSA_DISABLE_IMAGE": "1"},  # it has none of these
    **{"AMD_LOG_LEVEL": "1", "LOADER_ENABLE_LOGGING": "1"},  # so that the runtime says why it refuses code
}

_AMD, _DOORBELLS_OF_64_BITS, _SRAM_ECC = 0x1002, 0x2200, 0x0400_0000
_FIRST_SIMD = 0x8000_1000
_CPU = {"cpu_cores_count": 1, "simd_count": 0, "mem_banks_count": 1, "io_links_count": 1}
# Sizes matter little to loading, so every arch has the same ones.
_GPU = {
    "vendor_id": _AMD,
    "device_id": 1,
    "location_id": 0x100,
    "drm_render_minor": 128,
    "mem_banks_count": 1,
    "caches_count": 2,
    "io_links_count": 1,
    "simd_id_base": _FIRST_SIMD,
    "simd_count": 1024,
    "simd_per_cu": 4,
    "cu_per_simd_array": 8,
    "simd_arrays_per_engine": 1,
    "array_count": 32,
    "num_xcc": 1,
    "max_waves_per_simd": 8,
    "max_slots_scratch_cu": 32,
    "lds_size_in_kb": 64,
    "num_cp_queues": 24,
    "num_sdma_engines": 2,
    "num_sdma_queues_per_engine": 8,
    "max_engine_clk_fcompute": 2400,
    "fw_version": 177,
}
_CACHE = {"processor_id_low": _FIRST_SIMD, "type": 9, "cache_line_size": 128}
_PCIE_LINK = {"type": 2, "weight": 20, "flags": 1}


class NoCompilerError(Exception):
    pass


def build(library: Path) -> None:
    if not (compiler := next(filter(shutil.which, _COMPILERS), None)):
        raise NoCompilerError("there is no C compiler to build the null GPU with")
    subprocess.run([compiler, *_FLAGS, str(SOURCE), "-o", str(library)], check=True)


def environment(library: Path) -> dict[str, str]:
    """For a process that will `plug_in` a GPU."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_SETTINGS_IN_THE_WAY)}
    preload = f"{library} {kept.get('LD_PRELOAD', '')}"
    return {**kept, **_SETTINGS, "HSA_MODEL_LIB": str(library), "LD_PRELOAD": preload}


def plug_in(arch: str, folder: Path) -> None:
    """The runtime finds this GPU when it starts in this process."""
    for path, content in _topology(arch).items():
        lines = [f"{key} {value}" for key, value in content.items()] if isinstance(content, Mapping) else [content]
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text("".join(f"{line}\n" for line in lines))
    os.environ["HSA_MODEL_TOPOLOGY"] = str(folder)


def _topology(arch: str) -> dict[str, object]:
    major, minor, stepping = int(arch[3:-2]), int(arch[-2], 16), int(arch[-1], 16)
    is_instinct = major == 9
    gpu = _GPU | {
        "gfx_target_version": major * 10_000 + minor * 100 + stepping,
        "wave_front_size": 64 if is_instinct else 32,
        "capability": _DOORBELLS_OF_64_BITS | _SRAM_ECC * is_instinct,
    }
    return {
        "generation_id": 1,
        "system_properties": {"platform_id": 0},
        "nodes/0/gpu_id": 0,
        "nodes/0/properties": _CPU,
        "nodes/0/mem_banks/0/properties": {"heap_type": 0, "size_in_bytes": 16 << 30},
        "nodes/0/io_links/0/properties": _PCIE_LINK | {"node_from": 0, "node_to": 1},
        "nodes/1/gpu_id": 2,  # the model mode insists on the node's number plus one
        "nodes/1/properties": gpu,
        "nodes/1/mem_banks/0/properties": {"heap_type": 1, "size_in_bytes": 64 << 30, "width": 8192},
        "nodes/1/io_links/0/properties": _PCIE_LINK | {"node_from": 1, "node_to": 0},
        "nodes/1/caches/0/properties": _CACHE | {"level": 1, "size": 32},
        "nodes/1/caches/1/properties": _CACHE | {"level": 2, "size": 4096},
    }


if __name__ == "__main__":
    build(Path(sys.argv[1]))
