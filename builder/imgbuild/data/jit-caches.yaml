# Where run-time compilers keep their output: the variable, and its folder in the image's JIT cache.
AITER_JIT_DIR: aiter
AITER_ROOT_DIR: aiter-templates  # a folder of its own, since aiter may empty the build/ in it
MIOPEN_CUSTOM_CACHE_DIR: miopen/kernels
MIOPEN_USER_DB_PATH: miopen/db
TORCHINDUCTOR_CACHE_DIR: inductor
TORCH_EXTENSIONS_DIR: extensions
TRITON_CACHE_DIR: triton
VLLM_CACHE_ROOT: vllm
