about: Flash Attention with the Composable Kernel backend
git: https://github.com/ROCm/flash-attention.git
submodules: [csrc/composable_kernel]  # the others are for CUDA and for the Triton backend
version_file: flash_attn/__init__.py
archs: [gfx90a, gfx942, gfx950, gfx1100, gfx1101, gfx1102, gfx1150, gfx1151, gfx1200, gfx1201]
build:
  compiles: gpu
  weight: 100
  requires: [ninja, packaging, psutil, setuptools<80, wheel]
  generator:
    script: csrc/composable_kernel/example/ck_tile/01_fmha/generate.py
    callers: csrc/flash_attn_ck/mha_*.cpp
    # A call whose result is dropped, or any that is given the stream.
    dispatch: (?<=  )fmha_(fwd|bwd)\w*\([^;]*\)(?=;)|\b(fmha_\w+|launcher\.run)\([^()]*stream_config\)
    choices:
      all: {types: [bf16, fp16], head_sizes: [32, 64, 128, 256], features: [alibi, dropout]}
      grpo: {types: [bf16], head_sizes: [64, 128, 256], features: []}
    unreachable:
      fmha_fwd_d*_nlse_*:  # it always asks for the log-sum-exp
        - {each: '\bhas_lse *=[^;]*', has: '^has_lse = true$'}
        - {each: 'fmha_(varlen_)?fwd_traits[({][^;{]*', has: '\bhas_lse,'}
      fmha_fwd_*_logits_*:  # it ignores softcap
        - {each: 'fmha_fwd_(splitkv_)?traits\{[^;]*', has: 'false, *// has_logits_soft_cap'}
        - {each: '.*softcap.*', has: '/\*softcap\*/'}
      fmha_*_fp8_*:  # it takes only these two types
        - {each: '\bq_dtype_str *=[^;]*', has: '^[^"]*"fp16" : "bf16"$'}
    census:
      version: 2.8.3
      total: 2775
      always: 4
      each:
        - {count: 112}
        - {count: 70, features: [alibi]}
        - {count: 46, features: [dropout]}
        - {count: 46, features: [alibi, dropout]}
  compile_seconds:
    flash_*: 55
    fmha_*: 20
    fmha_bwd_api: 160
    fmha_bwd_d[0-9]*: 60
    fmha_fwd_d*: 40
    fmha_fwd_splitkv_api: 70
    fmha_fwd_splitkv_*: 33
    mha_*: 55
  batches:
    family: fmha_\w+?_d\d+_[a-z]+\d+  # a kind of kernel, a head size and a type, such as fmha_bwd_d128_bf16
    private: [instance, run_instance]
  env:
    BUILD_TARGET: rocm
    FLASH_ATTENTION_FORCE_BUILD: "TRUE"  # otherwise it first tries to download a release wheel
requires: [einops]
# The package hides a broken extension behind a fallback, so the extension is imported by name.
imports: [flash_attn_2_cuda, flash_attn]
probes:
  flash-attn: {module: flash_attention, gpus: 1}
