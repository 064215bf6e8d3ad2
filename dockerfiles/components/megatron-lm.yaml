about: Megatron-LM as a tree, because the trainers import megatron.training and the model code beside it
distribution: megatron-core
git: https://github.com/NVIDIA/Megatron-LM.git
tree: /opt/Megatron-LM
build:
  compiles: host
  requires: [packaging, pybind11, setuptools<80]
  script: |
    python setup.py --quiet egg_info build_ext --inplace
    rm -rf build
no_deps: true  # its pyproject.toml may ask for numpy 1; the trainer's stack decides that
requires: [numpy, packaging]
env:
  CUDA_DEVICE_MAX_CONNECTIONS: "1"
# It sets these from --attention-backend, and stops if they are set otherwise.
launch_env: {NVTE_FLASH_ATTN: null, NVTE_FUSED_ATTN: null, NVTE_UNFUSED_ATTN: null}
gpu_imports: [megatron.core, megatron.training]
probes:
  megatron-step: {module: megatron_step, gpus: 1, timeout: 600}
