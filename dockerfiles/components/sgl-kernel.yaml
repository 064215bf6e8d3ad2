about: SGLang's kernels. Pin it to the same commit as sglang
distribution: sglang-kernel
git: https://github.com/sgl-project/sglang.git
archs: [gfx942, gfx950]
# Its build is for one arch. These edits add the others, and change nothing when there is only one.
patches:
  - edit: sgl-kernel/setup_rocm.py
    find: f"--amdgpu-target={amdgpu_target}"
    replace: '*("--offload-arch=" + name for name in os.environ["GPU_ARCHS"].split(";"))'
  - edit: sgl-kernel/include/utils.h
    find: "#if HIP_FP8_TYPE_FNUZ\n#include"
    replace: "#if HIP_FP8_TYPE_FNUZ && !defined(__gfx950__)\n#include"
  - edit: sgl-kernel/include/utils.h
    find: "#if HIP_FP8_TYPE_E4M3\n#include"
    replace: "#if HIP_FP8_TYPE_E4M3 || defined(__gfx950__)\n#include"
build:
  compiles: gpu
  weight: 20
  folder: sgl-kernel
  requires: [ninja, setuptools<80, wheel]
  script: |
    cp pyproject_rocm.toml pyproject.toml
    # The first arch sets the shared-memory budget, and gfx942 has the smaller one.
    AMDGPU_TARGET=${GPU_ARCHS%%;*} python setup_rocm.py bdist_wheel --dist-dir "$WHEELS"
no_deps: true
gpu_imports: [sgl_kernel]
