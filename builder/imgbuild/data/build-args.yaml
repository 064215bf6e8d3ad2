# What each build argument of verl's own ROCm Dockerfile means to `--build-arg`.
GPU_ARCH: {option: archs, flag: --arch}
MAX_JOBS: {option: max_jobs, flag: --max-jobs}
ROCM_VERSION: {pin: rocm}
AMDGPU_VERSION: {pin: amdgpu}
PYTHON_VERSION: {pin: python}
FA_TAG: {pin: flash-attn}
TE_TAG: {pin: transformer-engine}
VLLM_TAG: {pin: vllm}
AITER_TAG: {pin: aiter}
