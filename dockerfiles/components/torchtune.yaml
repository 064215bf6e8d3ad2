gpu_imports: [torchtune]
probes:
  torchtune: {module: torchtune_lora, gpus: 1, timeout: 900, downloads: [Qwen/Qwen2.5-0.5B-Instruct]}
