git: https://github.com/vllm-project/vime.git
tree: /opt/vime
build:
  script: python setup.py --quiet egg_info
requirement_files: [requirements.txt]
env:
  HSA_NO_SCRATCH_RECLAIM: "1"
  VLLM_ROCM_USE_AITER: "1"
launch_env:
  NCCL_NVLS_ENABLE: "0"
  RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES: "1"
  RAY_EXPERIMENTAL_NOSET_HIP_VISIBLE_DEVICES: "1"
imports: [vime]
probes:
  grpo-trainer: {module: megatron_grpo, args: [vime], gpus: 1, timeout: 1800, downloads: [Qwen/Qwen2.5-0.5B-Instruct]}
  grpo-trainer-async:
    {module: megatron_grpo, args: [vime-async], gpus: 2, timeout: 1800, downloads: [Qwen/Qwen2.5-0.5B-Instruct]}
