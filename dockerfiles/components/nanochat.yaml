git: https://github.com/karpathy/nanochat.git
tree: /opt/nanochat
no_deps: true  # its pyproject.toml pins a torch for CUDA
requires: [filelock, kernels, numpy, psutil, pyarrow, rustbpe, tiktoken, wandb]
env:
  TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL: "1"  # torch's fused attention on gfx1151 is behind this switch
imports: [nanochat.gpt]
probes:
  nanochat: {module: nanochat_pretrain, gpus: 1, timeout: 1200}
