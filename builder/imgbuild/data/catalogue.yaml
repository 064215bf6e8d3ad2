# The training images that others release, as their publishers describe them. No entry has been checked against a
# registry. A name is FAMILY:VERSION, and has one entry for each tag. Within a family the newest comes first.
schema: 1

images:
  - name: verl:0.7.1
    ref: rocm/verl:verl-0.7.1.amd0_rocm7.0.2_ubuntu22.04_py3.12_vllm0.20.2
    archs: [gfx942, gfx950]
    versions: {rocm: 7.0.2, python: 3.12, torch: 2.9.1, vllm: 0.20.2, megatron-core: 0.16.0, verl: 0.7.1}

  - name: verl:0.6.0
    ref: rocm/verl:verl-0.6.0.amd0_rocm7.0_vllm0.11.0.dev
    archs: [gfx942]
    versions: {rocm: 7.0, python: 3.12, torch: 2.9.0, vllm: 0.11.0.dev, verl: 0.6.0}

  - name: verl:0.3.0
    ref: rocm/verl:verl-0.3.0.post0_rocm6.2_vllm0.6.3
    archs: [gfx942]
    versions: {rocm: 6.2, vllm: 0.6.3, verl: 0.3.0.post0}

  - name: verl-rocm7.14:1112
    ref: verlai/verl:rocm7.14_torch2.12_release_1112
    archs: [gfx942, gfx950]
    versions: {rocm: 7.14, torch: 2.12, vllm: 0.32.0, transformers: 5.16.1}

  - name: verl-rocm7.14:0724
    ref: verlai/verl:rocm7.14_torch2.12_release_0724
    archs: [gfx942, gfx950]
    versions: {rocm: 7.14, torch: 2.12, vllm: 0.22.1rc1, sglang: 0.5.15}
    digest: sha256:919a8a9b462b3e637e3e50bd704b4d987846619ddb35e10b4f15643db179f0e6
    digest_source: third-party
    known_issues:
      - The digest is that of the same tag in amdagi/verl-dev.

  - name: vime:latest
    ref: vllm/vime-rocm:latest
    archs: [gfx950]
    versions: {torch: 2.10.0+rocm7.0, vllm: 0.22.1rc1.dev392, transformer-engine: 2.12.0.dev0,
               megatron-core: 0.16.0rc0}
    digest: sha256:3de38e0566effb9d97e14cd2412fa97467db96401776afb71fd424b09d9dfda9
    digest_source: third-party
    moves: true
    known_issues:
      - The versions are a third party's report from August 2026. Its publisher now describes the tag as on ROCm 10.
      - Its launch scripts end processes by name, so do not share the host's PID namespace.
      - Its launch scripts bind Ray's dashboard to 0.0.0.0.

  # From the pages on AMD GPUs and on installing, in the docs of radixark/miles.
  - name: miles:rocm10
    ref: rocm/sgl-dev:miles-rocm10-mi35x
    archs: [gfx950]
    versions: {rocm: 10, python: 3.12}
    moves: true

  - name: miles:rocm10
    ref: rocm/sgl-dev:miles-rocm10-mi30x
    archs: [gfx942]
    versions: {rocm: 10}
    moves: true

  - name: miles:rocm7.2.4
    ref: rocm/sgl-dev:miles-rocm724-mi35x
    archs: [gfx950]
    versions: {rocm: 7.2.4, python: 3.12}
    moves: true

  - name: miles:rocm7.2
    ref: rocm/sgl-dev:miles-rocm720-mi35x
    archs: [gfx950]
    versions: {rocm: 7.2.0, python: 3.10}
    moves: true
    known_issues:
      - Its launch scripts end processes by name, so do not share the host's PID namespace.

  - name: miles:rocm7.2-20260803
    ref: rocm/sgl-dev:miles-rocm720-mi35x-20260803
    archs: [gfx950]
    versions: {rocm: 7.2.0, python: 3.10}
    digest: sha256:fd662fc0ef3dbe99fb49f53fa6b393a921f50248f68d370655ac6562dc7f1301
    digest_source: third-party
    known_issues:
      - Its launch scripts end processes by name, so do not share the host's PID namespace.

  - name: miles:rocm7.0
    ref: rocm/sgl-dev:miles-rocm700-mi35x
    archs: [gfx950]
    versions: {rocm: 7.0.0, python: 3.10}
    moves: true
    known_issues:
      - Its publisher has retired ROCm 7.0. The newer images are miles:rocm10 and miles:rocm7.2.4.
      - Its launch scripts end processes by name, so do not share the host's PID namespace.

  - name: miles:rocm7.0
    ref: rocm/sgl-dev:miles-rocm700-mi30x
    archs: [gfx942]
    versions: {rocm: 7.0.0, python: 3.10}
    moves: true
    known_issues:
      - Its publisher has retired ROCm 7.0. The newer images are miles:rocm10 and miles:rocm7.2.4.
      - Its recipe installs a Flash Attention wheel that was built for gfx950.
      - Its launch scripts end processes by name, so do not share the host's PID namespace.

  - name: miles:rlsys
    ref: rlsys/miles:MI350-355-latest
    archs: [gfx950]
    moves: true
    known_issues:
      - Its contents are not documented.

  - name: miles:rlsys
    ref: rlsys/miles:MI300-latest
    archs: [gfx942]
    moves: true
    known_issues:
      - Its contents are not documented.

  # From AMD's Dockerfiles of these two tags, in .github/workflows/docker-release of AMD-AGI/Primus.
  - name: primus:v26.10
    ref: rocm/primus:v26.10
    archs: [gfx942, gfx950]
    versions: {rocm: 10.3.0a20261111, python: 3.12, torch: 2.16.0a0}

  - name: primus:v26.9.1
    ref: rocm/primus:v26.9.1
    archs: [gfx942, gfx950]
    versions: {rocm: 10.2.0a20261020, python: 3.12, torch: 2.16.0a0}

  - name: primus:v26.9
    ref: rocm/primus:v26.9
    archs: [gfx942, gfx950]
    versions: {rocm: 10.2.0a20261020, python: 3.12.3, torch: 2.16.0a0, transformer-engine: 2.20.0.dev0+023639b51,
               flash-attn: 2.8.4, triton: 3.9.0, hipblaslt: 1.5.0-cb261897}

  - name: primus:v26.8
    ref: rocm/primus:v26.8
    archs: [gfx942, gfx950]
    versions: {rocm: 10.1.0, python: 3.12.3, torch: 2.14.0, transformer-engine: 2.17.1+130099ce4, flash-attn: 2.8.4,
               triton: 3.8.0, hipblaslt: 1.4.1-39d8d603}

  - name: primus:v26.7
    ref: rocm/primus:v26.7
    archs: [gfx942, gfx950]
    versions: {rocm: 10.0.0, python: 3.12.3, torch: 2.12.0, transformer-engine: 2.17.0, flash-attn: 2.8.1,
               triton: 3.8.0, hipblaslt: 1.4.1-8d1ae90e}
    digest: sha256:68b7eb7d4db99ecfa18bd7972e5b6d8b78e56219f0a144a8ef5e9a993e57f195
    digest_source: third-party

  - name: primus:v26.6
    ref: rocm/primus:v26.6
    archs: [gfx942, gfx950]
    versions: {rocm: 7.15.0a20260727, python: 3.12.3, torch: 2.12.0, transformer-engine: 2.17.0, flash-attn: 2.8.1,
               triton: 3.8.0, hipblaslt: 1.4.1-bbb68174}

  - name: primus:v26.5
    ref: rocm/primus:v26.5
    archs: [gfx942, gfx950]
    versions: {rocm: 7.15.0a20260720, python: 3.12.3, torch: 2.12.0, transformer-engine: 2.15.0.dev0,
               flash-attn: 2.8.3, triton: 3.7.1, hipblaslt: 1.4.1-1aa46415}
    digest: sha256:3040bf42974d791dd42de2e36b3c919a00869a5754cfc57a06b96d004c55eed1
    digest_source: publisher

  - name: primus:v26.4
    ref: rocm/primus:v26.4
    archs: [gfx942, gfx950]
    versions: {rocm: 7.14.0a20260608, python: 3.12.3, torch: 2.12.0, transformer-engine: 2.14.0.dev0+e6ede467,
               flash-attn: 2.8.3, triton: 3.7.0, hipblaslt: 1.4.1-be5adb9b}
    digest: sha256:8c8ecc6fe14b5061423cc82517831e3515f6eb15647ee6d746fd6a0c1963da24
    digest_source: third-party
    known_issues:
      - It sets NVTE_FLASH_ATTN=0 and NVTE_FUSED_ATTN=1. Unset both for Megatron's flash and auto backends.

  - name: primus:v26.3
    ref: rocm/primus:v26.3
    archs: [gfx942, gfx950]
    versions: {rocm: 7.2.1, python: 3.12.3, torch: 2.10.0+git94c6e04, transformer-engine: 2.12.0.dev0+40434cf6}
    digest: sha256:1a02b74a94d82131f3f119a94ccbed45bb5b4cd77a0616cb4e6a29e64a048482
    digest_source: publisher

  - name: primus:v26.2
    ref: rocm/primus:v26.2
    archs: [gfx942, gfx950]
    versions: {rocm: 7.2.0, python: 3.12.3, torch: 2.10.0a0+git449b176, transformer-engine: 2.8.0.dev0+51f74fa7}

  - name: primus:v26.1
    ref: rocm/primus:v26.1
    archs: [gfx942, gfx950]
    versions: {rocm: 7.1.0, python: 3.10.12, torch: 2.10.0.dev20251112+rocm7.1,
               transformer-engine: 2.6.0.dev0+f141f34b}

  - name: primus:v25.11
    ref: rocm/primus:v25.11
    archs: [gfx942, gfx950]
    versions: {rocm: 7.1.0, python: 3.10, torch: 2.10.0.dev20251112+rocm7.1,
               transformer-engine: 2.4.0.dev0+32e2d1d4, flash-attn: 2.8.3, hipblaslt: 1.2.0-09ab7153e2,
               primus: 0.6.0}
    digest: sha256:71aa65a9bfc8e9dd18bce5b68c81caff864f223e9afa75dc1b719671a1f4a3c3
    digest_source: publisher

  - name: primus:v25.10
    ref: rocm/primus:v25.10
    archs: [gfx942, gfx950]
    versions: {rocm: 7.1.0, python: 3.10, torch: 2.10.0.dev20251112+rocm7.1,
               transformer-engine: 2.4.0.dev0+32e2d1d4, flash-attn: 2.8.3, hipblaslt: 1.2.0-09ab7153e2,
               primus: 0.5.0, primus-turbo: 0.2.0}
    digest: sha256:140c37cd2eeeb183759b9622543fc03cc210dc97cbfa18eeefdcbda84420c197
    digest_source: publisher

  - name: primus:v25.9
    ref: rocm/primus:v25.9_gfx942
    archs: [gfx942]
    versions: {rocm: 7.0.0, python: 3.10, torch: 2.9.0.dev20250821+rocm7.0.0.lw.git125803b7,
               transformer-engine: 2.2.0.dev0+54dd2bdc, flash-attn: 2.8.3, triton: 3.4.0, hipblaslt: 911283acd1,
               primus: 0.3.0, primus-turbo: 0.1.1}

  - name: primus:v25.9
    ref: rocm/primus:v25.9_gfx950
    archs: [gfx950]
    versions: {rocm: 7.0.0, python: 3.10, torch: 2.9.0.dev20250821+rocm7.0.0.lw.git125803b7,
               transformer-engine: 2.2.0.dev0+54dd2bdc, flash-attn: 2.8.3, triton: 3.4.0, hipblaslt: 911283acd1,
               primus: 0.3.0, primus-turbo: 0.1.1}

  - name: pytorch-training:v25.9
    ref: rocm/pytorch-training:v25.9_gfx942
    archs: [gfx942]
    versions: {rocm: 7.0.0, python: 3.10, torch: 2.9.0.dev20250821+rocm7.0.0.lw.git125803b7,
               transformer-engine: 2.2.0.dev0+54dd2bdc, flash-attn: 2.8.3, triton: 3.4.0, hipblaslt: 911283acd1,
               primus: 0.3.0, primus-turbo: 0.1.1}
    digest: sha256:df6ab8f45b4b9ceb100fb24e19b2019a364e351ee3b324dbe54466a1d67f8357
    digest_source: publisher
    successor: primus

  - name: pytorch-training:v25.9
    ref: rocm/pytorch-training:v25.9_gfx950
    archs: [gfx950]
    versions: {rocm: 7.0.0, python: 3.10, torch: 2.9.0.dev20250821+rocm7.0.0.lw.git125803b7,
               transformer-engine: 2.2.0.dev0+54dd2bdc, flash-attn: 2.8.3, triton: 3.4.0, hipblaslt: 911283acd1,
               primus: 0.3.0, primus-turbo: 0.1.1}
    digest: sha256:1a198be32f49efd66d0ff82066b44bd99b3e6b04c8e0e9b36b2c481e13bff7b6
    digest_source: publisher
    successor: primus

  - name: pytorch-training:v25.8
    ref: rocm/pytorch-training:v25.8
    archs: [gfx942]
    versions: {rocm: 6.4.3, python: 3.10.18, torch: 2.8.0a0+gitd06a406, transformer-engine: 2.2.0.dev0+a1e66aae,
               flash-attn: 3.0.0.post1, hipblaslt: 1.1.0-d1b517fc7a}
    digest: sha256:5082ae01d73fec6972b0d84e5dad78c0926820dcf3c19f301d6c8eb892e573c5
    digest_source: publisher
    successor: primus

  - name: pytorch-training:v25.7
    ref: rocm/pytorch-training:v25.7
    archs: [gfx942]
    versions: {rocm: 6.4.2, python: 3.10.18, torch: 2.8.0a0+gitd06a406, transformer-engine: 2.2.0.dev0+94e53dd8,
               flash-attn: 3.0.0.post1, triton: 3.3.0, hipblaslt: 1.1.0-4b9a52edfc}
    digest: sha256:cc6fd840ab89cb81d926fc29eca6d075aee9875a55a522675a4b9231c9a0a712
    digest_source: publisher
    successor: primus

  - name: pytorch-training:v25.6
    ref: rocm/pytorch-training:v25.6
    archs: [gfx942]
    versions: {rocm: 6.3.4, python: 3.10.17, torch: 2.8.0a0+git7d205b2, transformer-engine: 1.14.0+2f85f5f2,
               flash-attn: 3.0.0.post1, triton: 3.3.0, hipblaslt: 0.15.0-8c69191d}
    digest: sha256:a4cea3c493a4a03d199a3e81960ac071d79a4a7a391aa9866add3b30a7842661
    digest_source: publisher
    successor: primus
    known_issues:
      - One of AMD's documents gives its ROCm as 6.4.1.

  - name: pytorch-training:v25.5
    ref: rocm/pytorch-training:v25.5
    archs: [gfx942]
    versions: {rocm: 6.3.4, python: 3.10, torch: 2.7.0a0+git637433, transformer-engine: 1.12.0.dev0+25a33da,
               flash-attn: 3.0.0, triton: 3.2.0, hipblaslt: 0.13.0-98e224a3}
    digest: sha256:d47850a9b25b4a7151f796a8d24d55ea17bba545573f0d50d54d3852f96ecde5
    digest_source: publisher
    successor: primus
    known_issues:
      - AMD's documents disagree on its hipBLASLt commit.
