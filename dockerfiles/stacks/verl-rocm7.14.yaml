# What the stack verl-rocm7.14 needs besides its pins. The effects are those of docker/rocm/Dockerfile.rocm at verl's
# commit 1dda039b, which leaves torch_memory_saver unpinned.
components:
  primus: {probes: null}  # the base's own trainers are not this stack's to pass
  torchtune: {probes: null, gpu_imports: null}
  mbridge:
    git: https://github.com/ISEEKYAN/mbridge.git
  vllm:
    patches:
      # Freshly mapped memory is not zero on ROCm: vllm-project/vllm pull request 44972.
      - edit: csrc/cumem_allocator.cpp
        find: "  CUDA_CHECK(cuMemSetAccess(d_mem, size, &accessDesc, 1));\n"
        replace: |2
            CUDA_CHECK(cuMemSetAccess(d_mem, size, &accessDesc, 1));
            if (error_code == 0) {
              CUDA_CHECK(hipMemset((void*)d_mem, 0, size));
            }
      # Captured graphs hold the MoE weights' addresses, so an update must not move them: pull request 46009.
      - edit: vllm/model_executor/layers/fused_moe/unquantized_fused_moe_method.py
        find: _weight.data = self._maybe_pad_weight(
        replace: _weight.data[...] = self._maybe_pad_weight(
        count: 2
      - edit: vllm/model_executor/layers/fused_moe/oracle/unquantized.py
        find: return w13_weight.contiguous(), w2_weight.contiguous()
        replace: return w13_weight, w2_weight
  sglang:
    version: 0.5.12  # it tags its releases on side branches, so the tags before a commit of main are far older
    patches:
      # vLLM's fused_add_rms_norm takes four arguments and works in place: sgl-project/sglang pull request 32034.
      - edit: python/sglang/srt/layers/layernorm.py
        find: out, x, residual_out, residual,
        replace: (out := x), (residual_out := residual.contiguous()),
        count: 2
  verl:
    patches:
      - edit: verl/trainer/config/rollout/rollout.yaml
        find: "  vllm: {}"
        replace: "  vllm: {disable_custom_all_reduce: true}"
      - edit: verl/trainer/config/rollout/rollout.yaml
        find: "  sglang: {}"
        replace: "  sglang: {disable_custom_all_reduce: true, attention_backend: triton}"
    probes:
      grpo-trainer-sglang: {module: verl_grpo, args: [sglang], gpus: 1, timeout: 1800}
pip: [accelerate==1.14.0, datasets==5.0.0, flash-linear-attention==0.5.1, mathruler==0.1.0, mcore-bridge==1.5.2,
      qwen-vl-utils==0.0.14, transferqueue==0.1.8]
env:
  HSA_ENABLE_IPC_MODE_LEGACY: "1"
  MIOPEN_DEBUG_FORCE_IMMED_MODE_FALLBACK: "1"
  NCCL_DEBUG: ERROR
  NVTE_USE_GROUPED_GEMM_TRITON: "1"
  PYTORCH_ALLOC_CONF: expandable_segments:True
  ROCPROFILER_LOG_LEVEL: fatal
  SGLANG_ATTENTION_BACKEND: triton
  SGLANG_USE_AITER: "0"
# The base sets these, and Megatron then refuses any attention backend but the fused one.
launch_env: {NVTE_FLASH_ATTN: null, NVTE_FUSED_ATTN: null}
required_checks: [versions, imports, gpu-imports, device-arch, matmul, flash-attn, transformer-engine, vllm,
                  megatron-step, grpo-reference, grpo-trainer, grpo-trainer-sglang]
