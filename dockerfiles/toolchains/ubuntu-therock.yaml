extends: on-ubuntu
about: Ubuntu 24.04 with ROCm and torch from TheRock's released wheels
archs: [gfx942, gfx950, gfx1151]
apt:
  - ca-certificates
  - libatomic1
  - python${python}-venv
  # Triton and torch.compile compile at run time.
  - g++
  - python${python}-dev
  # RCCL loads these at run time, and without them falls back to TCP in silence.
  - ibverbs-providers
  - libibverbs1
  - librdmacm1
index: https://stable.repo.amd.com/rocm/whl-next/
pins:
  base: ubuntu:24.04
  python: 3.12
  rocm-sdk: ${rocm}
  rocm-sdk-core: ${rocm}
  rocm-sdk-devel: ${rocm}
  rocm-sdk-libraries: ${rocm}
device_packages:
  "*": ["rocm-sdk-device-${arch}==${rocm}", "amd-torch-device-${arch}==${torch}"]
  gfx115*: ["amd-torch-device-gfx115x==${torch}"]
components:
  # It is published only as an sdist. That is locked; the setuptools that builds it is not.
  rocm-sdk: {distribution: rocm, sdist: rocm, imports: [rocm_sdk]}
  rocm-sdk-core: {about: the compiler and the runtime}
  rocm-sdk-devel: {about: headers and CMake files}
  rocm-sdk-libraries: {about: the math libraries without their kernels}
# Only the SDK knows where it unpacks itself. The link lets every recipe say /opt/rocm.
script: |
  rocm-sdk init
  ln -s "$(rocm-sdk path --root)" /opt/rocm
path: [/opt/rocm/bin]
env:
  HIP_DEVICE_LIB_PATH: /opt/rocm/lib/llvm/amdgcn/bitcode
  HIP_PLATFORM: amd
  ROCM_HOME: /opt/rocm
  ROCM_PATH: /opt/rocm
