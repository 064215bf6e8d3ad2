about: TransformerEngine for PyTorch, ROCm fork
git: https://github.com/ROCm/TransformerEngine.git
version_file: build_tools/VERSION.txt
inputs:
  aotriton:
    url: https://github.com/ROCm/aotriton/releases/download/0.11.2b/aotriton-0.11.2b-images-amd-${arch}.tar.gz
    archs: [gfx942, gfx950]
patches:
  # Above this ceiling it would leave flash-attn 2.8.4 unused.
  - edit: transformer_engine/pytorch/attention/dot_product_attention/utils.py
    find: max_version = PkgVersion("2.8.3")
    replace: max_version = PkgVersion("2.8.4")
  - edit: transformer_engine/common/aotriton/CMakeLists.txt
    find: https://github.com/ROCm/aotriton/releases/download/
    replace: file:///inputs/aotriton/
build:
  compiles: gpu
  weight: 80
  memory_per_job: 4
  apt: [liblzma-dev, pkg-config]
  requires: [cmake<4, filelock, iniconfig, ninja, numpy, packaging, pandas, pluggy, psutil, pybind11, setuptools<80, wheel]
  leave_out: [flax, jax]
  env:
    NVTE_FRAMEWORK: pytorch
    NVTE_ROCM_ARCH: ${archs}
    NVTE_SKIP_SUBMODULE_CHECKS_DURING_BUILD: "1"
    NVTE_USE_HIPBLASLT: "1"
    NVTE_USE_ROCM: "1"
    PIP_NO_INDEX: "1"
  script: |
    mkdir -p /inputs/aotriton && ln -sfn . /inputs/aotriton/0.11.2b
    # aotriton makes a venv of its own and would fill it from the index. It sees the locked packages instead.
    export PYTHONPATH=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    python setup.py bdist_wheel --dist-dir "$WHEELS"
requires: [einops, importlib-metadata, onnx, onnxscript, packaging, pydantic]
env:
  NVTE_CK_USES_BWD_V3: "1"
  NVTE_CK_V3_BF16_CVT: "2"
  NVTE_USE_CAST_TRANSPOSE_TRITON: "0"
  NVTE_USE_HIPBLASLT: "1"
gpu_imports: [transformer_engine.pytorch, transformer_engine_torch]
probes:
  transformer-engine: {module: transformer_engine_linear, gpus: 1}
