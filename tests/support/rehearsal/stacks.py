"""Stand-ins for the sources of the stacks besides `verl`. A compiled one holds one trivial, real kernel.

A file that a stack edits holds only the text to find. tests/engine/stacks/test_real_packages.py tries the real ones.
"""

import gzip
from collections import defaultdict

from support.packages import archive
from support.rehearsal import verl
from support.rehearsal.prebuilt import serve_released_image, serve_therock
from support.rehearsal.upstream import SOURCES, source_tree

_STAND_IN = {"stand_in.py": (SOURCES / "stand_in.py").read_bytes()}
_MEGATRON = {
    "megatron/core/__init__.py": "",
    "megatron/training/__init__.py": "",
    "pretrain_gpt.py": "",
    "patched.py": "first\n",
    "kernels.py": "first\n",
    "helpers.cpp": '#include <Python.h>\nextern "C" PyObject *PyInit_helpers_cpp() { return nullptr; }\n',
    "setup.py": "from setuptools import Extension, setup\nsetup(name='megatron-core', version='0.16.0rc0',"
    " packages=['megatron.core'], ext_modules=[Extension('megatron.core.helpers_cpp', ['helpers.cpp'])])",
}
# As the real one does, it gives plain C++ to hipcc, and names no arch.
_MEMORY_SAVER = {
    "hook.cpp": "int hook() { return 0; }\n",
    "torch_memory_saver/__init__.py": "",
    "setup.py": "import os, setuptools\n"
    "assert os.system('hipcc -fPIC -c hook.cpp && hipcc --shared hook.o -o torch_memory_saver/hook.so') == 0\n"
    "setuptools.setup(name='torch_memory_saver', version='0.0.9', packages=['torch_memory_saver'],"
    " package_data={'': ['*.so']})",
}
_SGL_KERNEL_BUILD = """
import os
from stand_in import compile_with_hipcc, holds, require, setup
amdgpu_target = os.environ["AMDGPU_TARGET"]
require(amdgpu_target in ("gfx942", "gfx950") and holds("pyproject.toml", "rocm"), "this is not a ROCm build")
flags = [f"--amdgpu-target={amdgpu_target}"]
compile_with_hipcc([flag.partition("=")[2] for flag in flags], "sgl_kernel.common_ops")
setup("sglang-kernel", "0.4.4", ["sgl_kernel"])
"""


def serve_vime(upstream, cell):
    verl.serve_all(upstream, cell)
    verl.serve_torch_2_10(upstream)
    del upstream.pins["verl"]
    _commit(upstream, "vllm", "vllm-project/vllm", source_tree("vllm"), tag="v0.22.1rc0")
    aiter = {
        **source_tree("aiter"),
        "requirements.txt": "einops\nflydsl==0.1.6\nninja\npandas\npsutil\npybind11>=3.0.1",
    }
    kernels = upstream.submodule("https://github.com/ROCm/composable_kernel.git", {"revision": "pinned"})
    repository = upstream.repository("https://github.com/ROCm/aiter.git")
    upstream.pins["aiter"] = repository.commit(aiter, {"3rdparty/composable_kernel": kernels})
    _commit(upstream, "transformer-engine", "ROCm/TransformerEngine", _engine(cell))
    patches = {"megatron.patch": "patched.py", "amd_megatron_fused_kernels_init.patch": "kernels.py"}
    _commit(upstream, "vime", "vllm-project/vime", _trainer("vime", patches))
    _commit(upstream, "megatron-lm", "NVIDIA/Megatron-LM", _MEGATRON)
    _serve_helpers(upstream)
    upstream.index.satisfy(["flydsl==0.1.6", "ray"])


def serve_miles(upstream, cell):
    serve_released_image(upstream, cell)
    attention = {**source_tree("flash-attn"), "csrc/composable_kernel/revision": "pinned"}
    attention = {
        f"flash_attn-2.8.3/{path}": _bytes(text).replace(b"2.8.4", b"2.8.3") for path, text in attention.items()
    }
    upstream.index.add_file("flash-attn", "flash_attn-2.8.3.tar.gz", gzip.compress(archive(attention), mtime=0))
    repository = upstream.repository("https://github.com/ROCm/TransformerEngine.git")
    repository.git("branch", "v2.8_rocm", repository.commit(_engine(cell)))
    miles = _trainer("miles", {"megatron.patch": "patched.py"}, "nvidia-resiliency-ext")
    _commit(upstream, "miles", "radixark/miles", miles)
    _commit(upstream, "megatron-lm", "radixark/Megatron-LM", _MEGATRON)
    _commit(upstream, "megatron-bridge", "radixark/Megatron-Bridge", _pure("megatron-bridge", "megatron.bridge"))
    _commit(upstream, "sglang", "sgl-project/sglang", _sglang(cell), tag="v0.5.16")
    _serve_helpers(upstream)
    upstream.index.add("numpy", "1.26.4")
    upstream.satisfy(cell, ["ray"])


def serve_primus(upstream, cell):
    """Each repository has a branch `main` to move its pin to."""
    serve_released_image(upstream, cell)
    megatron = upstream.submodule("https://github.com/NVIDIA/Megatron-LM.git", {"revision": "pinned"})
    primus = {"primus/__init__.py": "", "runner/primus-cli": "", "requirements.txt": "loguru\n"}
    upstream.repository("https://github.com/AMD-AGI/Primus.git").commit(primus, {"third_party/Megatron-LM": megatron})
    turbo = _compiled("primus_turbo", "os.environ['SETUPTOOLS_SCM_PRETEND_VERSION']", "GPU_ARCHS")
    upstream.repository("https://github.com/AMD-AGI/Primus-Turbo.git").commit(turbo)
    kernels = upstream.submodule("https://github.com/ROCm/composable_kernel.git", {"revision": "pinned"})
    needs = ["einops", "flydsl==0.1.6", "pandas", "psutil", "pybind11>=3.0.1"]
    aiter = {**source_tree("aiter"), "requirements.txt": "\n".join([*needs, "ninja", "packaging"])}
    upstream.repository("https://github.com/ROCm/aiter.git").commit(aiter, {"3rdparty/composable_kernel": kernels})
    upstream.satisfy(cell, [*needs, "loguru", "scipy", "setuptools-scm>=8"])


def serve_nanochat(upstream, cell):
    serve_therock(upstream)
    files = {
        "pyproject.toml": '[project]\nname = "nanochat"\nversion = "0.1.0"\ndependencies = ["torch==2.9.1"]\n',
        "nanochat/__init__.py": "",
        "nanochat/gpt.py": "import rustbpe, torch._rocm_init",
        "scripts/base_train.py": "import nanochat.gpt",
    }
    _commit(upstream, "nanochat", "karpathy/nanochat", files)
    upstream.index.satisfy(["numpy", *cell.components["nanochat"].requires])


def serve_verl_on_primus(upstream, cell):
    serve_released_image(upstream, cell)
    verl.serve_sources(upstream)
    for name in ("flash-attn", "transformer-engine", "aiter"):  # the base's stay
        del upstream.pins[name]
    _commit(upstream, "vllm", "vllm-project/vllm", source_tree("vllm") | _to_edit(cell, "vllm"), tag="v0.22.1rc0")
    _commit(upstream, "verl", "verl-project/verl", source_tree("verl") | _to_edit(cell, "verl"))
    kernel = {
        "sgl-kernel/setup_rocm.py": _SGL_KERNEL_BUILD,
        "sgl-kernel/stand_in.py": _STAND_IN["stand_in.py"],
        "sgl-kernel/pyproject_rocm.toml": "# for rocm\n",
        "sgl-kernel/sgl_kernel/__init__.py": "",
    }
    files = _sglang(cell) | _to_edit(cell, "sgl-kernel") | kernel
    # As on SGLang's main: its releases are tagged on side branches, and the nearest tag is another product's.
    for tag in ("v0.5.6", "gateway-v0.3.1"):
        _commit(upstream, "sglang", "sgl-project/sglang", {"README": tag}, tag=tag)
    upstream.pins["sgl-kernel"] = _commit(upstream, "sglang", "sgl-project/sglang", files)
    _serve_helpers(upstream)
    upstream.components["transformers"] = {"probes": None}  # its check trains a model, which needs a real torch
    upstream.satisfy(cell)


def _commit(upstream, pin, name, files, tag=None):
    repository = upstream.repository(f"https://github.com/{name}.git")
    repository.git("rm", "-r", "--quiet", "--ignore-unmatch", ".")  # it may hold another stack's stand-in
    upstream.pins[pin] = repository.commit(files)
    if tag:
        repository.git("tag", tag)
    return upstream.pins[pin]


def _serve_helpers(upstream):
    _commit(upstream, "mbridge", "ISEEKYAN/mbridge", source_tree("mbridge"))
    _commit(upstream, "torch-memory-saver", "fzyzcjy/torch_memory_saver", _MEMORY_SAVER)


def _pure(name, package):
    setup = f"from setuptools import setup\nsetup(name={name!r}, version='0.2.4', packages=[{package!r}])"
    return {"setup.py": setup, f"{package.replace('.', '/')}/__init__.py": ""}


def _compiled(package, version, variable):
    setup = f"import os\nfrom stand_in import *\ncompile_with_hipcc(archs_from({variable!r}), '{package}._C')\n"
    setup += f"setup({package!r}, {version}, [{package!r}])"
    return {"setup.py": setup, f"{package}/__init__.py": "", **_STAND_IN}


def _engine(cell):
    files = _compiled("transformer_engine", "'2.8.0'", "NVTE_ROCM_ARCH") | {"build_tools/VERSION.txt": "2.8.0"}
    return files | _to_edit(cell, "transformer-engine")


def _trainer(name, patches, *requires):
    """`patches` says which of Megatron's files each patch changes."""
    files = _pure(name, name) | {"train.py": "", "requirements.txt": "\n".join(["ray[default]", *requires])}
    for patch, path in patches.items():
        files[f"docker/amd_patch/latest/{patch}"] = f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-first\n+BY = {name!r}\n"
    return files


def _sglang(cell):
    project = '[project]\nname = "sglang"\ndynamic = ["version"]\ndependencies = ["nvidia-cublas"]\n'
    return _to_edit(cell, "sglang") | {"python/pyproject.toml": project, "python/sglang/__init__.py": ""}


def _to_edit(cell, name):
    files = defaultdict(str)
    for patch in cell.components[name].patches:
        files[patch.edit] += f"{patch.find}\n" * patch.count
    return dict(files)


def _bytes(text):
    return text if isinstance(text, bytes) else text.encode()
