# The versions that do not go together. The fields are described in matrix/version_rules.py.
#
# A rule is here only if a resolver would miss the fault: the code checks by itself, or imports what it does not
# declare, or its requirements are overridden. It fails a build if an import or a compile is sure to fail, and warns if
# only some runs are hit. "X 1.2: FILE" is a file of that published release. None of these pairs has been run here.

# The other names under which a prebuilt base may hold a package.
aliases:
  aiter: [amd-aiter]
  triton: [triton-rocm, pytorch-triton-rocm, amd-triton]

# Lets a rule judge these commits before they are locked, and in a fork that has no tags.
known_commits:
  83f9e450cd10e20701fb109db9c7703d376f282b: {version: 2.8.4}  # flash-attn
  # vLLM, as builds of these commits report themselves
  1ff9d3353: {version: 0.20.2rc1.dev253}
  18d87a87d: {version: 0.22.1rc1.dev384}
  43914dd74: {version: 0.22.1rc1.dev392}
  5df63a7203cdb9328d824a27b682e77c7b9928be: {version: 0.32.0}  # the tag, as verl's recipe says
  # aiter
  45c428e54ac15b9b49d66018c8a1108b20c8336a: {date: 2026-05-09}
  3a38da3991275e02e98a7906b7503b7087d67be3: {version: 0.1.13.post1}
  0f3c58e6edb6754940bcf9fd5f09ccb6f389f52e: {version: 0.1.14.post1}
  # verl. The second is inferred: it comes after the first, and before 0.9.0.
  78269ccfac35e1af81e511cb98fce4080fe2e4ce: {version: 0.9.0.dev0}
  2c62c8be1a21094e549a7662c92c46015a5fab21: {version: 0.9.0.dev0}

rules:
  # torch and its companions

  torchvision-matches-torch:
    never:
      - {torch: "==2.4.*", torchvision: "!=0.19.*"}
      - {torch: "==2.5.*", torchvision: "!=0.20.*"}
      - {torch: "==2.6.*", torchvision: "!=0.21.*"}
      - {torch: "==2.7.*", torchvision: "!=0.22.*"}
      - {torch: "==2.8.*", torchvision: "!=0.23.*"}
      - {torch: "==2.9.*", torchvision: "!=0.24.*"}
      - {torch: "==2.10.*", torchvision: "!=0.25.*"}
      - {torch: "==2.11.*", torchvision: "!=0.26.*"}
      - {torch: "==2.12.*", torchvision: "!=0.27.*"}
      - {torch: "==2.13.*", torchvision: "!=0.28.*"}
      - {torch: "==2.14.*", torchvision: "!=0.29.*"}
      - {torch: ">=2.15", torchvision: "<0.29"}
    reason: Its operators are compiled against one release of torch, and do not load on another.
    remedy: Pin torchvision 0.(N+15) for torch 2.N.
    source: the metadata of torchvision 0.19.0 to 0.29.2

  torchaudio-matches-torch:
    never:
      - {torch: "==2.4.*", torchaudio: "!=2.4.*"}
      - {torch: "==2.5.*", torchaudio: "!=2.5.*"}
      - {torch: "==2.6.*", torchaudio: "!=2.6.*"}
      - {torch: "==2.7.*", torchaudio: "!=2.7.*"}
      - {torch: "==2.8.*", torchaudio: "!=2.8.*"}
      - {torch: "==2.9.*", torchaudio: "!=2.9.*"}
      - {torch: "==2.10.*", torchaudio: "!=2.10.*"}
      - {torch: ">=2.11", torchaudio: "<2.11"}
    reason: Up to 2.10 it is compiled against one release of torch. 2.11 needs torch 2.11 or later.
    remedy: Pin the torchaudio with torch's own number, or 2.11 for any later torch.
    source: the metadata of torchaudio 2.4.0 to 2.11.1

  torchcodec-matches-torch:
    never:
      - {torch: "==2.5.*", torchcodec: "!=0.1.*"}
      - {torch: "==2.6.*", torchcodec: "!=0.2.*"}
      - {torch: "==2.7.*", torchcodec: "!=0.3.*,!=0.4.*,!=0.5.*"}
      - {torch: "==2.8.*", torchcodec: "!=0.6.*,!=0.7.*"}
      - {torch: "==2.9.*", torchcodec: "!=0.8.*,!=0.9.*"}
      - {torch: "==2.10.*", torchcodec: "!=0.10.*"}
      - {torch: "==2.11.*", torchcodec: "<0.11"}
      - {torch: ">=2.12", torchcodec: "<0.12"}
    level: warn
    reason: Its libraries do not load on that torch, so audio and video cannot be decoded.
    remedy: Pin the release that the table in its README gives for this torch.
    source: the README of torchcodec 0.17.0

  triton-matches-torch:
    never:
      - {torch: "==2.5.*", triton: "<3.1"}
      - {torch: "==2.6.*", triton: "<3.2"}
      - {torch: "==2.7.*", triton: "<3.3"}
      - {torch: "==2.8.*", triton: "<3.4"}
      - {torch: "==2.9.*", triton: "<3.5"}
      - {torch: "==2.10.*", triton: "<3.6"}
      - {torch: "==2.11.*", triton: "<3.6"}
      - {torch: "==2.12.*", triton: "<3.7"}
      - {torch: "==2.13.*", triton: "<3.7"}
      - {torch: "==2.14.*", triton: "<3.8"}
    level: warn
    reason: That Triton is older than the one that this torch was released with, so torch.compile is untested on it.
    remedy: Pin the Triton that the torch wheel requires.
    source: the metadata of torch 2.5.0 to 2.14.0

  triton-too-new-for-torch:
    never: [{torch: "==2.8.*", triton: ">=3.5"}]
    level: warn
    reason: torch.compile cannot import triton_key from it.
    remedy: Pin Triton 3.4, or move to torch 2.9.
    source: triton-lang/triton issue 7835; woct0rdho/triton-windows issue 158

  apex-matches-torch:
    never:
      - {torch: "==2.4.*", apex: "!=1.4.*"}
      - {torch: "==2.5.*", apex: "!=1.5.*"}
      - {torch: "==2.6.*", apex: "!=1.6.*"}
      - {torch: "==2.7.*", apex: "!=1.7.*"}
      - {torch: "==2.8.*", apex: "!=1.8.*"}
      - {torch: "==2.9.*", apex: "!=1.9.*"}
    level: warn
    reason: ROCm's apex has a branch for each torch.
    remedy: Pin apex 1.N for torch 2.N.
    source: ROCm/apex, README.md

  transformers-needs-newer-torch:
    never:
      - {transformers: ">=5.1", torch: "<2.4"}
      - {transformers: ">=5.15", torch: "<2.5"}
      - {transformers: ">=5.20", torch: "<2.6"}
    reason: It takes an older torch for none, and then has no models.
    remedy: Pin an older transformers, or pick a --toolchain with a newer torch.
    source: "transformers 5.0 to 5.27: utils/import_utils.py"

  # aiter. It tags its releases on side branches, so a commit of main goes by its date.

  aiter-needs-newer-triton:
    never:
      - aiter: {releases: ">=0.1.15", main_from: 2026-05-19, commits: [e4048607a535ace3a2b51ded31b1c8c2d45c0879]}
        triton: "<3.6"
    softened_by: {AITER_USE_SYSTEM_TRITON: "1"}
    reason: From 2026-05-19 on, importing aiter raises an error on a Triton below 3.6.
    remedy: >-
      Pin aiter v0.1.14.post1 or earlier, or pick a --toolchain with Triton 3.6, such as rocm7.0.2-torch2.10.
      Waive this for a later commit on top of an earlier aiter.
    source: ROCm/aiter, aiter/ops/triton/gluon/__init__.py; ROCm/FlyDSL issue 545

  aiter-needs-newer-flydsl:
    never: [{aiter: {main_from: 2026-06-11}, flydsl: "<0.1.8"}]
    level: warn
    reason: aiter refuses it at import, and may go on with its CK and HIP operators disabled.
    remedy: Override flydsl with the version in aiter's requirements.txt.
    source: ROCm/aiter, aiter/ops/flydsl/__init__.py and pull request 3670

  flydsl-too-new-for-aiter:
    never: [{aiter: {releases: "==0.1.14"}, flydsl: ">=0.3"}]
    evidence: one report
    reason: flydsl 0.3 lacks a module that aiter imports, so aiter goes on with its CK and HIP operators disabled.
    remedy: Pin flydsl 0.2.4.
    source: the install scripts of AMD-AGI/Primus

  # Flash Attention

  flash-attn-needs-cxx20:
    never: [{flash-attn: "<=2.8.3", torch: ">=2.14"}]
    compiled: flash-attn
    reason: It compiles as C++17, and the headers of torch 2.14 need C++20.
    remedy: Pin a later commit, or edit -std=c++17 in its setup.py and waive this.
    source: "flash-attn 2.8.3.post2: setup.py; Dao-AILab/flash-attention issues 2863 and 2879"

  flash-attn-too-old:
    never:
      - {flash-attn: "<2.8", rocm: ">=7"}
      - {flash-attn: "<2.8", arch: gfx950}
      - {flash-attn: "<=2.8.3", arch: "gfx1[12]??"}
    compiled: flash-attn
    reason: Before 2.8 it refuses gfx950, and takes warpSize for a constant, which ROCm 7 does not. Radeons came with 2.8.4.
    remedy: Pin flash-attn 2.8.3, or for a Radeon the commit that the stack verl has.
    source: "flash-attn 2.7.4.post1 to 2.8.3.post2: setup.py, and ck_tile/core/arch/arch.hpp"

  # vLLM

  vllm-needs-newer-torch:
    never:
      - {vllm: ">=0.22", torch: "<2.10"}
      - {vllm: ">=0.25", torch: "<2.11"}
    compiled: vllm
    finds: vLLM {vllm} cannot be built on torch {torch}.
    reason: Its ROCm build has an extension on torch's stable ABI, that of 2.10 from vLLM 0.22 on, and of 2.11 from 0.25.
    remedy: Pin an earlier vLLM, or pick a --toolchain with a newer torch, such as rocm7.0.2-torch2.10.
    source: "vLLM 0.22.0 to 0.25.0: _C_stable_libtorch in CMakeLists.txt"

  vllm-python:
    never:
      - {vllm: ">=0.12", python: "<3.10"}
      - {vllm: ">=0.32", python: "<3.11"}
      - {vllm: ">=0.11,<0.20", python: ">=3.14"}
      - {vllm: ">=0.11,<0.34", python: ">=3.15"}
    compiled: vllm
    reason: Its build refuses that Python.
    remedy: Pick a --toolchain with Python 3.12.
    source: "vLLM 0.11 to 0.33: PYTHON_SUPPORTED_VERSIONS in CMakeLists.txt"

  vllm-needs-newer-xgrammar:
    never: [{vllm: ">=0.27", xgrammar: "<0.2.1"}]
    reason: Its API server, which trainers import, needs normalize_tool_choice from xgrammar.
    remedy: Add xgrammar>=0.2.1 under `pip`.
    source: "vLLM 0.27.0 to 0.33.0: vllm/tool_parsers/structural_tag_registry.py"

  vllm-needs-newer-transformers:
    never: [{vllm: ">=0.24", transformers: "<5.4"}]
    reason: It refuses transformers 4, and imports ALLOWED_LAYER_TYPES, which came with 5.4.
    remedy: Pin transformers 5.5.3 or later, as vLLM asks.
    source: "vLLM 0.24.0 to 0.33.0: vllm/transformers_utils/config.py"

  vllm-cannot-sleep:
    never: [{vllm: "<0.11.1", verl: ">=0.6"}]
    level: warn
    reason: It has no sleep mode on ROCm, so it keeps its GPU memory while the trainer runs.
    remedy: Pin vLLM 0.11.1 or later.
    source: "vLLM 0.11.0 and 0.11.1: vllm/platforms/interface.py"

  vllm-sleep-frees-nothing:
    never:
      - {vllm: "<0.19", rocm: "==7.2.*"}
      - {vllm: ">=0.21,<0.25", rocm: "==7.2.*"}
    level: warn
    reason: Sleep mode leaves nearly all GPU memory in use.
    remedy: Pin vLLM 0.25 or later.
    source: vllm-project/vllm pull requests 37533, 45827 and 46203

  memory-saver-frees-nothing:
    never: [{torch-memory-saver: any, rocm: ">=7.2,<=7.2.4"}]
    level: warn
    reason: Pausing frees no GPU memory, and resuming then runs out of it.
    remedy: Pick a --toolchain with another ROCm.
    source: fzyzcjy/torch_memory_saver issue 83; radixark/miles issue 1680

  fastapi-breaks-metrics:
    never: [{fastapi: ">=0.137", prometheus-fastapi-instrumentator: "<8.0.1"}]
    reason: The metrics middleware, which vLLM's server uses, then fails every request.
    remedy: Add fastapi<0.137 under `pip`.
    source: vllm-project/vllm issues 45594 and 45596

  # verl and SGLang

  verl-matches-vllm:
    never:
      - {verl: ">=0.9", vllm: "<0.18"}
      - {verl: "==0.6.*", vllm: ">=0.11.1"}
    reason: verl 0.9 refuses a vLLM before 0.18, and verl 0.6 imports a class that moved in vLLM 0.11.1.
    remedy: Move the older of the two.
    source: "verl 0.6.0 to 0.9.1: third_party/vllm/__init__.py and vllm_async_server.py"

  verl-matches-sglang:
    never:
      - {verl: "==0.7.*", sglang: ">=0.5.10"}
      - {verl: ">=0.7.1", sglang: "<0.5.6"}
    reason: Its rollout server imports a name that this SGLang lacks.
    remedy: Pin verl 0.8 or later, with SGLang 0.5.6 or later.
    source: "verl 0.7.0 to 0.9.1: async_sglang_server.py"

  verl-matches-transformers:
    never: [{verl: ">=0.6,<0.7.1", transformers: ">=5"}]
    reason: It imports AutoModelForVision2Seq, which transformers 5 lacks.
    remedy: Pin verl 0.7.1 or later.
    source: "verl 0.6.0 to 0.7.1: verl/utils/model.py"

  verl-needs-newer-tensordict:
    never: [{verl: ">=0.6", tensordict: "<0.10"}]
    reason: DataProto.to_tensordict refuses it, though verl's metadata allows it.
    remedy: Pin tensordict 0.10.0.
    source: "verl 0.6.0 to 0.9.1: verl/protocol.py"

  sglang-matches-transformers:
    never:
      - {sglang: ">=0.5.8,<=0.5.10", transformers: ">=5.4"}
      - {sglang: ">=0.5.10", transformers: "<4.57"}
    reason: It imports a class that this transformers lacks.
    remedy: Pin the transformers that SGLang's pyproject.toml names.
    source: "SGLang 0.5.8 to 0.5.17, against transformers 4.57 to 5.4"

  # Megatron

  bridge-needs-newer-core:
    never:
      - {megatron-bridge: ">=0.3", megatron-core: "<0.16"}
      - {megatron-bridge: ">=0.4", megatron-core: "<0.17"}
      - {megatron-bridge: ">=0.5", megatron-core: "<0.18"}
      - {megatron-bridge: ">=0.8", megatron-core: "<0.21"}
    finds: megatron-bridge {megatron-bridge} cannot import on megatron-core {megatron-core}.
    reason: It imports modules that this core lacks, and its metadata does not say so.
    remedy: Pin megatron-core 0.18.0 for bridge 0.5, as the stack verl-bridge does.
    source: "the imports of megatron-bridge 0.3.0 to 0.8.0, against megatron-core 0.12.0 to 0.21.0"

  core-too-new-for-bridge:
    never:
      - {megatron-bridge: "==0.3.0", megatron-core: ">=0.21"}
      - {megatron-bridge: "==0.6.0", megatron-core: ">=0.21"}
    reason: It imports a name that this core no longer has.
    remedy: Pin megatron-bridge 0.8, or an earlier core.
    source: "the imports of megatron-bridge 0.3.0 and 0.6.0, against megatron-core 0.21.0"

  bridge-matches-transformers:
    never:
      - {megatron-bridge: "==0.4.0", transformers: "<4.57"}
      - {megatron-bridge: "==0.5.0", transformers: "<5.3"}
      - {megatron-bridge: "==0.5.0", transformers: "==5.4.0"}
      - {megatron-bridge: "==0.6.0", transformers: "<5.8"}
      - {megatron-bridge: ">=0.5,<=0.6", transformers: "==5.24.0"}
    reason: It imports a name that this transformers lacks.
    remedy: Pin transformers 5.8.1.
    source: "the imports of megatron-bridge 0.4.0 to 0.6.0, against transformers 4.55.0 to 5.27.0"

  megatron-needs-newer-python:
    never: [{megatron-core: ">=0.18", python: "<3.12"}]
    reason: It imports typing.override.
    remedy: Pin megatron-core 0.16, or pick a --toolchain with Python 3.12.
    source: "megatron-core 0.18.0: megatron/training/models/hybrid.py"

  core-too-new-for-verl:
    never: [{verl: "==0.8.0", megatron-core: ">=0.17,<0.20"}]
    level: warn
    reason: Building a Megatron model asks for ModelType.encoder_and_decoder, which this core lacks.
    remedy: Pin megatron-core 0.16, or verl 0.9.
    source: "verl 0.8.0: utils/megatron_utils.py; megatron-core 0.16.1 to 0.20.1: core/enums.py"

  megatron-needs-numpy-1:
    never: [{megatron-core: ">=0.12,<0.16", numpy: ">=2"}]
    level: warn
    reason: Its checkpoints call np.product, which NumPy 2 lacks.
    remedy: Pin megatron-core 0.16 or later.
    source: "megatron-core 0.12.0 to 0.16.0: dist_checkpointing/exchange_utils.py"

  vime-needs-numpy-1:
    never: [{vime: any, numpy: ">=2"}]
    level: warn
    reason: It refuses to start Megatron on NumPy 2.
    remedy: Add numpy<2 under `pip`.
    source: vllm-project/vime, vime/backends/megatron_utils/initialize.py

  # Python packages

  transformers-bad-release:
    never: [{transformers: "==5.6.0"}]
    level: warn
    finds: transformers {transformers} is a bad release.
    reason: Its flash attention fails for every model that has no attention sinks.
    remedy: Pin 5.6.1.
    source: "transformers 5.6.0: integrations/flash_attention.py; huggingface/transformers issue 45588"

  kernels-too-new-for-transformers:
    never: [{transformers: ">=4.55,<5.13", kernels: ">=0.15"}]
    reason: Importing any model raises "Either a revision or a version must be specified".
    remedy: Add kernels<0.15 under `pip`, or pin transformers 5.13.
    source: huggingface/transformers issue 46291; sgl-project/sglang issue 26704

  peft-too-old:
    never: [{peft: ">=0.16,<0.18", transformers: ">=5"}]
    reason: It imports HybridCache, which transformers 5 lacks.
    remedy: Add peft>=0.18 under `pip`.
    source: "the imports of peft 0.14.0 to 0.22.0, against transformers 5"

  peft-refuses-torchao:
    never: [{peft: ">=0.19,<0.22", torchao: "<0.16"}]
    level: warn
    reason: Adding a LoRA adapter then raises an ImportError.
    remedy: Pin peft 0.18 or 0.22, or torchao 0.16.
    source: "peft 0.18.0 to 0.22.0: peft/import_utils.py"

  torchao-too-new-for-torchtune:
    never: [{torchtune: "==0.6.1", torchao: ">=0.16"}]
    reason: torchtune.training imports int4_weight_only, which this torchao lacks.
    remedy: Add torchao<0.16 under `pip`.
    source: "the imports of torchtune 0.6.1, against torchao 0.13.0 to 0.18.0"

  numpy-too-new-for-numba:
    never:
      - {numba: "==0.60.*", numpy: ">=2.1"}
      - {numba: "==0.61.0", numpy: ">=2.2"}
      - {numba: "==0.61.*", numpy: ">=2.3"}
      - {numba: ">=0.62,<0.64", numpy: ">=2.4"}
      - {numba: ">=0.64,<0.67", numpy: ">=2.5"}
      - {numba: ">=0.67,<0.69", numpy: ">=2.6"}
    reason: numba refuses it at import.
    remedy: Lower the override of numpy, or pin a later numba.
    source: "numba 0.60 to 0.68: numba/__init__.py"

  click-breaks-ray:
    never: [{ray: "<2.52", click: ">=8.3,<8.5.1", python: "==3.10.*"}]
    reason: Every `ray` command fails with "is not a valid Sentinel".
    remedy: Add click==8.2.1 under `pip`.
    source: ray-project/ray issues 56747 and 56789

  pyarrow-too-new-for-datasets:
    never: [{datasets: "<=2.14.6", pyarrow: ">=21"}]
    reason: It imports PyExtensionType, which pyarrow 21 lacks.
    remedy: Add datasets>=4 under `pip`.
    source: "datasets 2.14.6: features/features.py; apache/arrow issue 47155"
