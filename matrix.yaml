# yaml-language-server: $schema=matrix.schema.json
# What goes into each image. How each thing is built is in dockerfiles/.
schema: 1
default: verl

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

  rocm7.0.2-torch2.10:
    extends: rocm7.0.2
    index: https://download.pytorch.org/whl/rocm7.0
    pins: {torch: 2.10.0, triton: 3.6.0, torchvision: 0.25.0, torchaudio: 2.10.0, apex: null}
    components:
      triton: {distribution: triton-rocm, leave_out: [triton]}  # xgrammar asks for it by the name of the CUDA build

  therock10.0:
    extends: ubuntu-therock
    pins: {rocm: 10.0.0, torch: "2.12.0+rocm${rocm}", triton: 3.8.0}

  therock10.1:
    extends: therock10.0
    pins: {rocm: 10.1.0, torch: "2.14.0+rocm${rocm}"}

  primus26.4:
    extends: primus-image
    pins:
      base: rocm/primus:v26.4@sha256:8c8ecc6fe14b5061423cc82517831e3515f6eb15647ee6d746fd6a0c1963da24
      rocm: 7.14.0a20260608
      primus: 236cfa9d8764bf8519063178dcc6279c635c6f6c
      primus-turbo: 3c39ef259aa6d724c77c481e926466e7a167e938
      aiter: b5e03ed191fca11ee423226537ef8d9435e432a6

  primus26.7:
    extends: primus-image
    pins:
      base: rocm/primus:v26.7@sha256:68b7eb7d4db99ecfa18bd7972e5b6d8b78e56219f0a144a8ef5e9a993e57f195
      rocm: 10.0.0
      primus: 2631e68dd8b658ab1f991cbc671d538205a51fee
      primus-turbo: 6d5ff979eb019fbbcd91790ac812024cca05a882
      aiter: 0f3c58e6edb6754940bcf9fd5f09ccb6f389f52e

  sglang-rocm7.0:
    extends: sglang-image
    base_by_arch:
      gfx942: lmsysorg/sglang:v0.5.10-rocm700-mi30x
      gfx950: rocm/sgl-dev:v0.5.14-rocm700-mi35x-20260627
    pins: {rocm: 7.0.0, python: 3.10}

  debian-forky:
    extends: debian-hipcc
    pins: {base: "debian:forky", rocm: 7.0.2, python: 3.14, torch: 2.14}

  debian-torch2.9:
    extends: debian-stand-in-torch
    pins: {base: "debian:forky", rocm: 7.0.2, python: 3.12, torch: 2.9.1, torchvision: 0.24.1, triton: 3.5.1}

stacks:
  # Unlike verl's Dockerfile, this locks what that leaves unpinned, fetches submodules at the pinned commits, always
  # compiles Flash Attention, keeps no source trees, and resolves the Python packages together.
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
      mbridge: a61943d7fcb34a190471cfeb0a0eb8bbda621ddf  # its last release, 0.15.1, predates transformers 5
      megatron-core: 0.16.0
      transformers: any
    pip: [flash-linear-attention, mathruler, qwen-vl-utils]
    required_checks: [versions, imports, gpu-imports, device-arch, matmul, flash-attn, transformer-engine, aiter,
                      vllm, megatron-step, grpo-reference, grpo-trainer]

  # verl's ROCm README lists the bridge beside megatron-core 0.16.0, which lacks modules that the bridge imports.
  verl-bridge:
    extends: verl
    about: verl with Megatron-Bridge, which needs a newer megatron-core
    cutoff: 2026-07-15
    pins:
      verl: 2c62c8be1a21094e549a7662c92c46015a5fab21  # the commit that moved to these two
      megatron-core: 0.18.0
      megatron-bridge: 0.5.0
    pip: [transferqueue==0.1.8]

  # A stack that extends its own name has its patches and environment in dockerfiles/stacks/.
  verl-rocm7.14:
    extends: verl-rocm7.14
    about: verl with vLLM or SGLang rollout, on AMD's training image
    toolchains: [primus26.4]
    archs: [gfx942, gfx950]
    cutoff: 2026-07-24
    pins:
      vllm: 18d87a87dc39c1a50f452b218fdcc3aeec48d18e
      sglang: 0801cc05ed202544e2e5c67d6b0a1d454de54fca
      sgl-kernel: 0801cc05ed202544e2e5c67d6b0a1d454de54fca
      verl: 7b19203c52503760f92e0368067c7eb744236274
      mbridge: a61943d7fcb34a190471cfeb0a0eb8bbda621ddf
      torch-memory-saver: f05a8754daf68238d54e4cf31cb3ba866684bbaf
      cupy-rocm: 14.1.1
      megatron-core: 0.18.0
      transformers: any

  verl-vllm0.32:
    extends: verl-vllm0.32
    about: verl's recipe of November 2026, with vLLM or SGLang rollout, on AMD's training image
    toolchains: [primus26.4]
    archs: [gfx942, gfx950]
    cutoff: 2026-11-13
    pins:
      vllm: 5df63a7203cdb9328d824a27b682e77c7b9928be
      sglang: 0801cc05ed202544e2e5c67d6b0a1d454de54fca
      sgl-kernel: 0801cc05ed202544e2e5c67d6b0a1d454de54fca
      verl: 3503bec3420dbb8ee67f8c9da6c0721570ae75ac
      mbridge: a61943d7fcb34a190471cfeb0a0eb8bbda621ddf
      torch-memory-saver: f05a8754daf68238d54e4cf31cb3ba866684bbaf
      cupy-rocm: 14.1.1
      megatron-core: 0.18.0
      megatron-bridge: 0.5.1
      transformers: any

  vime:
    extends: vime
    about: vime with vLLM rollout and Megatron training
    toolchains: [rocm7.0.2-torch2.10]  # its vLLM needs torch 2.10
    archs: [gfx950]
    cutoff: 2026-06-16
    pins:
      flash-attn: 83f9e450cd10e20701fb109db9c7703d376f282b
      transformer-engine: 86438dc3d04e7726a2f8f7dc2bcbe74e2bc1f282
      vllm: 43914dd74
      aiter: 3a38da3991275e02e98a7906b7503b7087d67be3
      megatron-lm: 1dcf0dafa884ad52ffb243625717a3471643e087
      mbridge: 89eb10887887bc74853f89a4de258c0702932a1c
      torch-memory-saver: d64a6394d1e09c613fab90260054cecc2684586d
      vime: 85175d3490c1896a692b965de7c9ed7493afa466
      amdsmi: any

  miles:
    extends: miles
    about: miles with SGLang rollout and Megatron training; one image for each arch
    toolchains: [sglang-rocm7.0]
    archs: [gfx942, gfx950]
    cutoff: 2026-08-23  # miles v0.1.0 was out by then
    pins:
      flash-attn: 2.8.3
      transformer-engine: v2.8_rocm
      sglang: cb05a44f35a7c9e27e46d74112cc841ca674ef43
      megatron-lm: 37f91617b95c1ef4f01fc66210e502572ad97fda
      megatron-bridge: 7f0fb3456f8ffe47599b5fd167b454605d85f932
      mbridge: 89eb10887887bc74853f89a4de258c0702932a1c
      torch-memory-saver: 74d68c5e4bedf2b6774f2c92ed0f81b7c8d91ed0
      miles: 78527b9102b3a5f15891128cbec3ac6c2dc4089e

  primus:
    about: AMD's image with Megatron-LM, torchtitan and torchtune; move primus, primus-turbo or aiter to rebuild it
    toolchains: [primus26.4, primus26.7]
    archs: [gfx942, gfx950]
    cutoff: 2026-09-17  # the day of v26.7's release notes
    pip: [flash-linear-attention~=0.4.0]  # or its launcher installs this at each start
    required_checks: [versions, imports, gpu-imports, device-arch, matmul, flash-attn, primus-megatron]

  nanochat:
    about: nanochat on TheRock's wheels; nothing is compiled
    toolchains: [therock10.0, therock10.1]
    archs: [gfx942, gfx950, gfx1151]
    cutoff: 2026-10-20  # ROCm 10.1 was out by then
    pins: {nanochat: 92d63d4e8bb4df75c3b71618f31ddde2378b2bcd}
    required_checks: [versions, imports, device-arch, matmul, nanochat]

  starter:
    about: for trying the pipeline on any Linux machine; its torch is a CPU build, so not for training
    toolchains: [debian-forky]
    archs: [gfx942, gfx950]
    pins:
      hip-cmake: 0.1.0
      hip-ninja: 0.1.0
      transformers: any
    required_checks: [versions, imports, grpo-reference, hip-cmake, hip-ninja]

  verl-cpu:
    extends: verl-cpu
    about: real verl, Ray and vLLM with a CPU standing in for the GPU; it tests imgbuild, and is not for training
    toolchains: [debian-torch2.9]
    archs: [gfx950]
    cutoff: 2026-06-16  # as verl's, so that the Python packages have the same versions
    pins:
      flash-attn: 2.8.3
      vllm: 0.21.0
      aiter: 0.1.7.post2.dev18
      verl: 0.9.0
      transformers: any
      cpu-trainer: any
