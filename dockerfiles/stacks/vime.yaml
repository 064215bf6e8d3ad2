# What the stack vime needs besides its pins. From docker/Dockerfile.rocm of the pinned vime, except that:
# - Triton is the one that comes with torch. Upstream builds ROCm's fork with two cherry-picks.
# - aiter compiles its kernels at their first call. Upstream prebuilds them.
# - CuPy is left out, since it needs numpy 2. So is Megatron-Bridge, without which vime's ROCm tests convert checkpoints.
components:
  aiter:
    requires: null
    requirement_files: [requirements.txt]
  megatron-lm:
    inputs:
      vime: {component: vime}
    patches:
      - input: vime/docker/amd_patch/latest/megatron.patch
      - input: vime/docker/amd_patch/latest/amd_megatron_fused_kernels_init.patch
  mbridge:
    git: https://github.com/ISEEKYAN/mbridge.git
    no_deps: true
  transformer-engine:  # without its fused attention and what only that needs: vime trains with flash-attn
    inputs: null
    build: {apt: null, env: {NVTE_FUSED_ATTN: "0"}}
pip: [fastapi==0.136.3, flash-linear-attention==0.4.2, scipy<1.16, starlette==1.2.1]
overrides:
  numpy: {version: "<2", reason: "vime's Megatron needs numpy 1, though vLLM's opencv asks for 2"}
required_checks: [versions, imports, gpu-imports, device-arch, matmul, flash-attn, transformer-engine, aiter, vllm,
                  megatron-step, grpo-trainer, grpo-trainer-async]
