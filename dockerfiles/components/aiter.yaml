distribution: amd-aiter
git: https://github.com/ROCm/aiter.git
submodules: [3rdparty/composable_kernel]
archs: [gfx90a, gfx942, gfx950, gfx1100, gfx1101, gfx1102, gfx1103, gfx1150, gfx1151, gfx1152, gfx1153,
        gfx1200, gfx1201, gfx1250]
build:
  # No kernel is prebuilt: the wheel holds sources and assembly, and each kernel compiles at its first call.
  # To prebuild, set `compiles: gpu` and PREBUILD_KERNELS: 1 is all but tuning and most attention modules,
  # 2 all but tuning and backward, 3 only fmha_v3.
  compiles: nothing
  requires: [ninja, packaging, pandas, psutil, pybind11>=3.0.1, setuptools<80, setuptools-scm, wheel]
  env:
    AITER_USE_SYSTEM_TRITON: "1"
    PREBUILD_KERNELS: "0"
    SETUPTOOLS_SCM_PRETEND_VERSION: ${version}  # otherwise it may silently call itself 0.1.0
  script: |
    # Commits that predate AITER_USE_SYSTEM_TRITON run this script, which replaces the ROCm triton.
    if [ -e .github/scripts/install_triton.sh ]; then echo '#!/bin/sh' >.github/scripts/install_triton.sh; fi
    python setup.py bdist_wheel --dist-dir "$WHEELS"
requires: [einops, flydsl==0.1.6, ninja, packaging, pandas, psutil, pybind11>=3.0.1]
jit: true
gpu_imports: [aiter]
probes:
  aiter: {module: aiter_kernel, gpus: 1, timeout: 1200}
