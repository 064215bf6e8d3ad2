about: Flash Attention with the Composable Kernel backend
git: https://github.com/ROCm/flash-attention.git
submodules: [csrc/composable_kernel]  # the others are for CUDA and for the Triton backend
version_file: flash_attn/__init__.py
archs: [gfx90a, gfx942, gfx950, gfx1100, gfx1101, gfx1102, gfx1150, gfx1151, gfx1200, gfx1201]
build:
  compiles: gpu
  weight: 100
  requires: [ninja, packaging, psutil, setuptools<80, wheel]
  batches:
    family: fmha_\w+?_d\d+_[a-z]+\d+  # a kind of kernel, a head size and a type, such as fmha_bwd_d128_bf16
    private: [instance, run_instance]
  env:
    BUILD_TARGET: rocm
    FLASH_ATTENTION_FORCE_BUILD: "TRUE"  # otherwise it first tries to download a release wheel
requires: [einops]
# The package hides a broken extension behind a fallback, so the extension is imported by name.
imports: [flash_attn_2_cuda, flash_attn]
probes:
  flash-attn: {module: flash_attention, gpus: 1}
