# What the stack verl-vllm0.32 needs besides its pins. The effects are those of docker/rocm/Dockerfile.rocm at verl's
# commit 01053f5f. It does not build causal-conv1d again, since the base has the same commit.
components:
  primus: {probes: null}  # the base's own trainers are not this stack's to pass
  torchtune: {probes: null, gpu_imports: null}
  vllm:
    inputs:
      triton: {git: "https://github.com/ROCm/triton.git", ref: 669b31acc1dd1b3fd93286afd5db67f65d9f7557}
    patches:
      # Copying padded MoE weights back loses the padding. It is made at the first load only, so that an update still
      # moves no weight: vllm-project/vllm pull request 61872.
      - edit: vllm/model_executor/layers/fused_moe/unquantized_fused_moe_method.py
        find: "            envs.VLLM_ROCM_MOE_PADDING\n"
        replace: "            envs.VLLM_ROCM_MOE_PADDING and self.moe_kernel is None\n"
      - edit: vllm/model_executor/layers/fused_moe/unquantized_fused_moe_method.py
        find: _weight.data.copy_(self._maybe_pad_weight(
        replace: _weight.data = (self._maybe_pad_weight(
        count: 2
  sglang:
    version: 0.5.12  # it tags its releases on side branches, so the tags before a commit of main are far older
    patches:
      # vLLM's fused_add_rms_norm takes four arguments and works in place: sgl-project/sglang pull request 32034.
      - edit: python/sglang/srt/layers/layernorm.py
        find: out, x, residual_out, residual,
        replace: (out := x), (residual_out := residual.contiguous()),
        count: 2
      # After transformers 5.8 this module takes positions and not a length, so the table is made without it.
      - edit: python/sglang/srt/models/qwen2_5_vl.py
        find: self.rotary_pos_emb(max_grid_size)
        replace: torch.arange(int(max_grid_size)).to(self.rotary_pos_emb.inv_freq)[:, None] * self.rotary_pos_emb.inv_freq
  verl:
    version: 0.10.0.dev0
    patches:
      - edit: verl/trainer/config/rollout/rollout.yaml
        find: "  vllm: {}"
        replace: "  vllm: {disable_custom_all_reduce: true}"
      - edit: verl/trainer/config/rollout/rollout.yaml
        find: "  sglang: {}"
        replace: "  sglang: {disable_custom_all_reduce: true, attention_backend: triton}"
    probes:
      grpo-trainer-sglang: {module: verl_grpo, args: [sglang], gpus: 1, timeout: 1800}
  megatron-bridge:
    sdist: megatron-bridge
    patches:
      # transformers 5.16 has this model itself.
      - {edit: &asr src/megatron/bridge/models/qwen3_asr/hf_qwen3_asr/__init__.py, find: "Config)\n", replace: "Config, exist_ok=True)\n"}
      - {edit: *asr, find: "Generation)\n", replace: "Generation, exist_ok=True)\n"}
      - {edit: *asr, find: "Processor)\n", replace: "Processor, exist_ok=True)\n"}
overrides:
  transformers: {version: 5.16.1, reason: vLLM needs it; verl's recipe installs Megatron-Bridge and modelopt despite their limits}
pip: [accelerate==1.14.0, datasets==5.0.0, flash-linear-attention==0.5.1, mathruler==0.1.0,
      mcore-bridge>=1.6.5,  # the recipe has 1.7.0, which not every index lists
      nvidia-modelopt==0.45.0, qwen-vl-utils==0.0.14, transferqueue==0.1.11,
      z3-solver==4.15.3.0]  # the base has 4.15.4 as an egg, in which TileLang cannot find the library
env:
  HSA_ENABLE_IPC_MODE_LEGACY: "1"
  # The base's value, from Primus's Dockerfile, behind the runtime's folders. Otherwise importing vLLM loads two copies
  # of LLVM, and aborts.
  LD_LIBRARY_PATH: "/opt/venv/lib/python3.12/site-packages/_rocm_sdk_core/lib:\
    /opt/venv/lib/python3.12/site-packages/_rocm_sdk_core/lib/rocm_sysdeps/lib:\
    /opt/openmpi/lib:\
    /opt/venv/lib/python3.12/site-packages/_rocm_sdk_devel/lib:\
    /opt/venv/lib/python3.12/site-packages/_rocm_sdk_devel/lib64:\
    /opt/venv/lib/python3.12/site-packages/_rocm_sdk_devel/llvm/lib:\
    /opt/venv/lib/python3.12/site-packages/_rocm_sdk_devel/lib/host-math/lib:\
    /opt/venv/lib/python3.12/site-packages/_rocm_sdk_devel/lib/rocm_sysdeps/lib"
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
