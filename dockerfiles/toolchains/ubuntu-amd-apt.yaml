extends: on-ubuntu
about: Ubuntu 22.04 with ROCm from AMD's apt repository, and AMD's prebuilt wheels
apt_repositories:
  rocm:
    url: https://repo.radeon.com/rocm/apt/${rocm}
    suite: jammy
    key: https://repo.radeon.com/rocm/rocm.gpg.key
    prefer_origin: repo.radeon.com  # Ubuntu has older packages of the same names
  amdgpu:  # numbered apart from ROCm
    url: https://repo.radeon.com/amdgpu/${amdgpu}/ubuntu
    suite: jammy
    key: https://repo.radeon.com/rocm/rocm.gpg.key
  deadsnakes:
    url: https://ppa.launchpadcontent.net/deadsnakes/ppa/ubuntu
    suite: jammy
    key: https://keyserver.ubuntu.com/pks/lookup?op=get&search=0xF23C5A6CF475977595C89F51BA6932366A755776
apt:
  - rocm
  - python${python}
  - python${python}-dev
  - python${python}-venv
  # Triton, torch.compile and aiter compile at run time. clang takes the headers of the newest GCC that it finds.
  - g++
  - libstdc++-12-dev
  - make
  - libgfortran5
  - libgomp1
  - libdrm-amdgpu-amdgpu1  # ROCm only recommends it, and it brings the table of GPU names
  # RCCL loads these at run time, and without them falls back to TCP in silence.
  - ibverbs-providers
  - libibverbs1
  - librdmacm1
wheel_folder: https://repo.radeon.com/rocm/manylinux/rocm-rel-${rocm}/
path: [/opt/rocm/bin, /opt/rocm/llvm/bin]
env:
  ROCM_PATH: /opt/rocm
  ROCM_HOME: /opt/rocm
  CPLUS_INCLUDE_PATH: /opt/rocm/include
  LD_LIBRARY_PATH: /opt/rocm/lib
kernel_folders: [/opt/rocm/lib, /opt/rocm/share/miopen/db]
layers: 6  # GHCR allows a layer 10 GB and ten minutes, and ROCm is about 30 GB before packing
