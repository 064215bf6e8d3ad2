# It imports TransformerEngine where that is installed.
gpu_imports: [megatron.core]
probes:
  megatron-step: {module: megatron_step, gpus: 1, timeout: 600}
