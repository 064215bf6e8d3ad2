git: https://github.com/vllm-project/vllm.git
archs: [gfx906, gfx908, gfx90a, gfx942, gfx950, gfx1030, gfx1100, gfx1101, gfx1102, gfx1103,
        gfx1150, gfx1151, gfx1152, gfx1153, gfx1200, gfx1201]
inputs:
  triton: {git: "https://github.com/triton-lang/triton.git", ref: v3.6.0}
build:
  compiles: gpu
  weight: 40
  requires: [cmake<4, jinja2, ninja, packaging, setuptools<80, setuptools-scm, wheel]
  env:
    CMAKE_BUILD_TYPE: Release
    LIBRARY_PATH: /opt/rocm/lib  # it links -lamdhip64 by name
    TRITON_KERNELS_SRC_DIR: /inputs/triton/python/triton_kernels/triton_kernels
    VLLM_TARGET_DEVICE: rocm
    VLLM_VERSION_OVERRIDE: ${version}  # verl chooses its code paths by this
requirement_files: [requirements/rocm.txt]
requires:
  - amd-quark>=0.11  # 0.9 needs onnxsim, which has no wheel for Python 3.12
for_versions:
  "<0.27":  # later ones need a newer xgrammar, and limit fastapi themselves
    requires: [fastapi<0.137]  # with 0.137 its metrics middleware fails every request
    leave_out: [tilelang]  # only DeepSeek-V4 needs it, and verl's own images of that time remove it
    overrides:
      xgrammar: {version: 0.1.32, reason: verl's own ROCm image runs on this version}
env:
  MIOPEN_DEBUG_CONV_DIRECT: "0"
# From 0.22 on, its kernels move to _C_stable_libtorch and _moe_C_stable_libtorch.
imports: [vllm, vllm._C*, vllm._moe_C*, vllm._rocm_C]
gpu_imports: [vllm.platforms.rocm]
probes:
  vllm: {module: vllm_generate, gpus: 1, timeout: 900}
