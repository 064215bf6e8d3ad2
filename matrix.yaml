# What goes into each image. How each thing is built is in dockerfiles/.
schema: 1

toolchains:
  rocm7.0.2:
    extends: ubuntu-amd-apt
    pins:
      base: ubuntu:22.04
      rocm: 7.0.2
      amdgpu: 7.0.2
      python: 3.12
      torch: torch-2.9.1.dev20251204+rocm7.0.2.lw.git351ff442-cp312-cp312-linux_x86_64.whl
      triton: triton-3.5.1+rocm7.0.2.gita272dfa8-cp312-cp312-linux_x86_64.whl
      torchvision: torchvision-0.24.0+rocm7.0.2.gitb919bd0c-cp312-cp312-linux_x86_64.whl
      torchaudio: torchaudio-2.9.0+rocm7.0.2.gite3c6ee2b-cp312-cp312-linux_x86_64.whl
      apex: apex-1.9.0a0+rocm7.0.2.git07c3ee53-cp312-cp312-linux_x86_64.whl

  debian-forky:
    extends: debian-hipcc
    pins: {base: "debian:forky", rocm: 7.0.2, python: 3.14, torch: 2.14}

stacks:
  verl:
    about: verl with vLLM rollout, and FSDP or Megatron training
    toolchains: [rocm7.0.2]
    archs: [gfx942, gfx950]
    cutoff: 2026-06-16
    pins:
      flash-attn: 83f9e450cd10e20701fb109db9c7703d376f282b
      transformer-engine: 386bd316
      vllm: 1ff9d3353
      aiter: 45c428e54ac15b9b49d66018c8a1108b20c8336a
      verl: 78269ccfac35e1af81e511cb98fce4080fe2e4ce
      amdsmi: any
      cupy-rocm: 14.1.1
      mbridge: 0.15.1
      megatron-core: 0.16.0
      transformers: any
    pip: [flash-linear-attention, mathruler, qwen-vl-utils]
    required_checks: [versions, imports, gpu-imports, device-arch, matmul, flash-attn, transformer-engine, aiter,
                      vllm, megatron-step, grpo-reference, grpo-trainer]

  verl-bridge:
    extends: verl
    about: verl with Megatron-Bridge, which needs a newer megatron-core
    cutoff: 2026-07-15
    pins:
      verl: 2c62c8be1a21094e549a7662c92c46015a5fab21
      megatron-core: 0.18.0
      megatron-bridge: 0.5.0

  starter:
    about: for trying the pipeline on any Linux machine; its torch is a CPU build, so not for training
    toolchains: [debian-forky]
    archs: [gfx942, gfx950]
    pins:
      hip-cmake: 0.1.0
      hip-ninja: 0.1.0
      transformers: any
    required_checks: [versions, imports, grpo-reference, hip-cmake, hip-ninja]
