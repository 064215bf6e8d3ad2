about: SGLang's Python half. As a tree it needs no Rust, which only its gRPC server would use
git: https://github.com/sgl-project/sglang.git
tree: /opt/sglang
build:
  folder: python
  leave_out: [setuptools-rust]
  env:
    SETUPTOOLS_SCM_PRETEND_VERSION: ${version}  # trainers choose their code paths by its version
patches:
  # The custom all-reduce keeps pointers that go stale when memory is paused and resumed: ROCm/aiter issue 2061.
  - edit: python/sglang/srt/server_args.py
    find: "    def __post_init__(self):\n"
    replace: "    def __post_init__(self):\n        self.disable_custom_all_reduce |= self.enable_memory_saver\n"
no_deps: true  # its pyproject.toml is for CUDA
requires: [aiohttp, einops, fastapi, gguf, ipython, msgspec, openai, orjson, partial-json-parser, psutil, pybase64,
           pyzmq, setproctitle, soundfile, uvicorn, uvloop, xgrammar]
jit: true
gpu_imports: [sglang.srt.entrypoints.engine]
