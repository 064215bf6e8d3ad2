"""A stand-in for flash-attention's build."""

import os

import psutil  # noqa: F401
import torch
from stand_in import archs_from, compile_with_hipcc, holds, require, setup

ALLOWED = {"gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1101", "gfx1102", "gfx1150", "gfx1151", "gfx1200", "gfx1201"}

require(torch.version.hip and os.environ.get("BUILD_TARGET", "auto") in ("auto", "rocm"), "this is a CUDA build")
require(os.environ.get("FLASH_ATTENTION_FORCE_BUILD") == "TRUE", "it would download a release wheel")
require("FLASH_ATTENTION_TRITON_AMD_ENABLE" not in os.environ, "it would pip-install its own aiter")
require(holds("csrc/composable_kernel/revision"), "Composable Kernel is not at the commit's revision")
require(not holds("csrc/cutlass/revision"), "cutlass was fetched for nothing")
require(os.environ.get("MAX_JOBS"), "it would guess the jobs from a figure for CUDA")
archs = archs_from("GPU_ARCHS")
require(archs, "without GPU_ARCHS it asks a GPU")
require(set(archs) <= ALLOWED, f"GPU_ARCHS is not valid: {archs}")

compile_with_hipcc(archs, "flash_attn_2_cuda")
setup("flash_attn", "2.8.4", ["flash_attn"], ["torch", "einops"])
