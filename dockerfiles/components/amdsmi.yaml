about: without it vLLM and Ray see no GPU. ROCm's own copy always fits ROCm's library
toolchain_path: /opt/rocm/share/amd_smi
build:
  requires: [setuptools, wheel]  # a folder of the toolchain cannot be read while locking
imports: [amdsmi]
