git: https://github.com/radixark/miles.git
tree: /opt/miles
build:
  script: python setup.py --quiet egg_info
requirement_files: [requirements.txt]
leave_out: [nvidia-resiliency-ext]  # for CUDA only
env:
  HIP_FORCE_DEV_KERNARG: "1"
  HSA_ENABLE_IPC_MODE_LEGACY: "1"
  HSA_NO_SCRATCH_RECLAIM: "1"
  MILES_HARDWARE_PLATFORM: rocm
  NCCL_MIN_NCHANNELS: "112"
  RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO: "0"
launch_env:
  RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES: "1"
  RAY_EXPERIMENTAL_NOSET_HIP_VISIBLE_DEVICES: "1"
imports: [miles]
probes:
  grpo-trainer: {module: megatron_grpo, args: [miles], gpus: 1, timeout: 1800, downloads: [Qwen/Qwen2.5-0.5B-Instruct]}
