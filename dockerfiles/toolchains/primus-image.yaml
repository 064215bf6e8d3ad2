extends: on-ubuntu
about: AMD's released training image, with ROCm from TheRock's wheels
prebuilt: true
# `any` is whichever version the base holds.
pins: {python: 3.12, torch: any, triton: any, flash-attn: any, transformer-engine: any, torchtune: any}
# The base leaves amdsmi inside the SDK, and without it vLLM counts no GPUs. With it, torch has been seen to count none
# on TheRock's wheels. So it joins Python's path only in an image that has vLLM.
script: |
  if ! python -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("amdsmi"))'; then
    site=$(dirname "$(python -c 'import _rocm_sdk_core as core; print(core.__path__[0])')")
    mkdir "$site/for-vllm"
    ln -s "$site/_rocm_sdk_core/share/amd_smi/amdsmi" "$site/for-vllm/"
    echo "import os, sys; os.path.isdir('$site/vllm') and sys.path.append('$site/for-vllm')" >"$site/for-vllm.pth"
  fi
components:
  aiter:  # built as AMD builds it, if its pin is moved
    build: {compiles: gpu, env: {PREBUILD_KERNELS: "3"}}
    requires: null
    requirement_files: [requirements.txt]
  vllm:
    build: {env: {LIBRARY_PATH: null}}  # the base sets it
