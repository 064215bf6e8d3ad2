# What the stack miles needs besides its pins. From docker/Dockerfile.rocm of miles v0.1.0, with the SGLang and
# Megatron of that tag's release-lock.json and the Megatron-Bridge of its CUDA Dockerfile, except that:
# - The bases are ROCm 7.0 images. Upstream's CI uses ROCm 7.2.0, where offloading frees no memory without a replacement
#   HSA runtime that is published with no checksum.
# - miles's fork of the router, and TileKernels, are left out.
components:
  flash-attn:
    sdist: flash-attn  # upstream installs a gfx950 wheel whatever the arch
  transformer-engine:
    inputs: null
    patches: null
    build: {env: {NVTE_FUSED_ATTN: "0"}}  # it trains with flash-attn
  megatron-lm:
    git: https://github.com/radixark/Megatron-LM.git
    inputs:
      miles: {component: miles}
    patches:
      - input: miles/docker/amd_patch/latest/megatron.patch
  mbridge:
    git: https://github.com/ISEEKYAN/mbridge.git
    no_deps: true
  megatron-bridge:
    git: https://github.com/radixark/Megatron-Bridge.git
    submodules: []
    requires: null
  sglang:
    tree: /sgl-workspace/sglang  # in place of the base's
    gpu_imports: [sgl_kernel]
pip:
  - flash-linear-attention==0.4.2
  - nvidia-modelopt[torch]>=0.37
  - numpy<2  # for its Megatron. An override would let in packages that cannot load on numpy 1
env:
  SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN: "1"
  SGLANG_MOE_PADDING: "1"
  SGLANG_ROCM_FUSED_DECODE_MLA: "1"
  SGLANG_SET_CPU_AFFINITY: "1"
  SGLANG_USE_AITER: "1"
  SGLANG_USE_ROCM700A: "1"
  TORCHINDUCTOR_MAX_AUTOTUNE: "1"
  TORCHINDUCTOR_MAX_AUTOTUNE_POINTWISE: "1"
required_checks: [versions, imports, gpu-imports, device-arch, matmul, flash-attn, transformer-engine, megatron-step,
                  grpo-trainer]
