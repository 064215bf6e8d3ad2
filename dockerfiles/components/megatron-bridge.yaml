# Its metadata asks for CUDA-only packages, and omits modelopt, which it imports at load.
no_deps: true
requires: [accelerate, datasets>=2.20, diffusers>=0.36, einops, "hydra-core>1.3,<=1.3.2", mistral-common>=1.10,
           nvidia-modelopt, omegaconf>=2.3, peft>=0.18.1, pyyaml, regex, rich, six, tensorboard>=2.19, timm, tqdm,
           "transformers>=5.8.1,<5.9", typing-extensions, wandb>=0.25]
overrides:
  setuptools: {version: ">=77.0.3,<80", reason: "modelopt asks for 80, but vLLM on ROCm needs less"}
gpu_imports: [megatron.bridge]
