"""Stand-ins for all that the `verl` stack downloads, at the addresses where its files look for them.

The addresses are written out, not read from those files, so that a wrong one there fails.
"""

from imgbuild.digests import digest
from support.binaries import code_object
from support.packages import archive
from support.rehearsal.apt import RDMA_DEBS, Deb
from support.rehearsal.base import base_image, python_debs, serve_ccache
from support.rehearsal.upstream import source_tree

ROCM_ARCHS = ("gfx906", "gfx90a", "gfx942", "gfx950", "gfx1151")

_GITHUB = "https://github.com"
_AMD = "https://repo.radeon.com"
_PINNED = {"revision": "pinned"}
_DEBIAN_LIB = "/usr/lib/x86_64-linux-gnu"
_AMD_SMI = {
    "pyproject.toml": '[build-system]\nrequires = ["setuptools>=59.0"]\n[project]\nname = "amdsmi"\nversion = "26.0.2"',
    "amdsmi/__init__.py": "def amdsmi_get_lib_version():\n    return {'major': 26}\n",
}
_TORCH_REQUIRES = ["filelock", "fsspec", "jinja2", "networkx", "setuptools", "sympy", "typing-extensions>=4.10"]
_TORCH_FILES = {
    "torch/__init__.py": "import sympy, typing_extensions\nfrom . import version\n",
    "torch/version.py": "cuda = None\nhip = '7.0.0'\n",
}


def serve_all(upstream, cell):
    """`cell` is the shipped stack's."""
    serve_toolchain(upstream, cell.toolchain)
    serve_sources(upstream)
    upstream.components["transformers"] = {"probes": None}  # its check trains a model, which needs a real torch
    upstream.satisfy(cell, [*_TORCH_REQUIRES, "pip"])


def serve_toolchain(upstream, toolchain):
    ubuntu, rocm = _ubuntu_debs(), _rocm_debs()
    upstream.apt(toolchain.hosts[0], "jammy", ubuntu, origin="Ubuntu")
    amd = {"key": f"{_AMD}/rocm/rocm.gpg.key", "origin": "repo.radeon.com"}
    upstream.apt(f"{_AMD}/rocm/apt/7.0.2", "jammy", rocm, **amd)
    upstream.apt(f"{_AMD}/amdgpu/7.0.2/ubuntu", "jammy", [Deb("libdrm-amdgpu-amdgpu1")], **amd)
    python = python_debs("3.12", upstream.folder / "python")
    ppa = "https://ppa.launchpadcontent.net/deadsnakes/ppa/ubuntu"
    upstream.apt(ppa, "jammy", python, key="https://keyserver.ubuntu.com/pks/lookup", armoured=False)
    # No key covers what apt installs or trusts, so the base changes with it.
    upstream.pins["base"] = base_image(
        f"RUN echo 'deb [trusted=yes] {toolchain.hosts[0]} jammy main' >/etc/apt/sources.list"
        f" && echo {digest(repr([ubuntu, rocm, python, upstream.signer.public_key()]))} >/etc/stand-in-packages"
    )

    folder, tag = f"{_AMD}/rocm/manylinux/rocm-rel-7.0.2", "cp312-cp312-linux_x86_64.whl"
    torch, triton = "2.9.1.dev20251204+rocm7.0.2.lw.git351ff442", "3.5.1+rocm7.0.2.gita272dfa8"
    upstream.wheel(f"{folder}/torch-{torch}-{tag}", [*_TORCH_REQUIRES, f"triton=={triton}"], _TORCH_FILES)
    upstream.wheel(f"{folder}/triton-{triton}-{tag}")
    upstream.wheel(f"{folder}/torchvision-0.24.0+rocm7.0.2.gitb919bd0c-{tag}", ["numpy", f"torch=={torch}"])
    upstream.wheel(f"{folder}/torchaudio-2.9.0+rocm7.0.2.gite3c6ee2b-{tag}", [f"torch=={torch}"])
    upstream.wheel(f"{folder}/apex-1.9.0a0+rocm7.0.2.git07c3ee53-{tag}", ["numpy", "packaging"])
    serve_ccache(upstream)


def serve_torch_2_10(upstream):
    index, local = upstream.index_at("https://download.pytorch.org/whl/rocm7.0"), "+rocm7.0"
    index.add("torch", f"2.10.0{local}", [*_TORCH_REQUIRES, "triton-rocm==3.6.0"], files=_TORCH_FILES, day=None)
    index.add("triton-rocm", "3.6.0", files={"triton/__init__.py": ""}, day=None)
    index.add("torchvision", f"0.25.0{local}", ["numpy", "torch==2.10.0"], day=None)
    index.add("torchaudio", f"2.10.0{local}", ["torch==2.10.0"], day=None)


def serve_sources(upstream):
    def submodule(name, nested=None):
        return upstream.submodule(f"{_GITHUB}/{name}.git", _PINNED, nested)

    def commit(name, tree, submodules=None, after_tag=None):
        repository = upstream.repository(f"{_GITHUB}/{name}.git")
        if after_tag:
            repository.git("tag", after_tag, repository.commit({"README": "the release"}))
        pinned = repository.commit(source_tree(tree), submodules)
        repository.commit({"setup.py": "raise SystemExit('a later commit')"})
        return pinned

    kernels = submodule("ROCm/composable_kernel")
    own_aiter = submodule("ROCm/aiter-of-transformer-engine", {"3rdparty/composable_kernel": kernels})
    third_party = {f"3rdparty/{name}": submodule(f"ROCm/{name}") for name in ("aotriton", "hipify_torch")}
    attention = {"csrc/composable_kernel": kernels, "csrc/cutlass": submodule("NVIDIA/cutlass")}
    upstream.pins |= {
        "flash-attn": commit("ROCm/flash-attention", "flash-attn", attention),
        "transformer-engine": commit(
            "ROCm/TransformerEngine", "transformer-engine", {**third_party, "3rdparty/aiter": own_aiter}
        )[:8],
        "vllm": commit("vllm-project/vllm", "vllm", after_tag="v0.20.2rc0")[:9],
        "aiter": commit("ROCm/aiter", "aiter", {"3rdparty/composable_kernel": kernels}, after_tag="v0.1.12.post1"),
        "verl": commit("verl-project/verl", "verl"),
        "mbridge": commit("ISEEKYAN/mbridge", "mbridge"),
    }
    triton = upstream.repository(f"{_GITHUB}/triton-lang/triton.git")
    triton.git("tag", "v3.6.0", triton.commit({"python/triton_kernels/triton_kernels/__init__.py": "# pinned"}))
    for arch in ("gfx942", "gfx950"):
        upstream.file(
            f"{_GITHUB}/ROCm/aotriton/releases/download/0.11.2b/aotriton-0.11.2b-images-amd-{arch}.tar.gz",
            archive({f"aotriton.images/amd-{arch}/attn_fwd.aks2": "images"}),
        )

    # The conflicts of the real index, and the CUDA builds that it offers under the toolchain's names.
    index = upstream.index
    for name, version in (("numpy", "1.26.4"), ("numpy", "2.1.3"), ("transformers", "5.8.1"), ("xgrammar", "0.2.0")):
        index.add(name, version)
    index.add("cupy-rocm-7-0", "14.1.1", ["numpy>=2"])
    index.add("opencv-python-headless", "4.13.0", ["numpy>=2"])
    index.add("xgrammar", "0.1.32", ["torch>=1.10", "triton"])
    index.add("torch", "2.11.0", ["nvidia-cublas"])
    index.satisfy(["nvidia-cublas", "triton==3.6.0", "tilelang==0.1.9", "setuptools-scm>=8"])


def _ubuntu_debs():
    return [
        *map(Deb, ("libstdc++-12-dev", "libgfortran5")),
        *RDMA_DEBS,
        Deb("make", files={"usr/bin/make": "#!/bin/sh\n"}),
        Deb("pkg-config", files={"usr/bin/pkg-config": "#!/bin/sh\n"}),
        Deb("liblzma-dev", files={"usr/include/lzma.h": ""}),
        Deb("rocm-cmake", "5.0.0-1"),  # older than AMD's, under a higher number
    ]


def _rocm_debs():
    files = {
        ".info/version": "7.0.2-56\n",
        "bin/hipcc": '#!/bin/sh\nexec env -u ROCM_PATH /usr/bin/hipcc "$@"\n',
        **{f"share/amd_smi/{path}": text for path, text in _AMD_SMI.items()},
    }
    for arch in ROCM_ARCHS:
        files[f"lib/rocblas/library/Kernels.so-000-{arch}.hsaco"] = code_object(arch)
        files[f"lib/hipblaslt/library/TensileLibrary_lazy_{arch}.dat"] = arch
        files[f"share/miopen/db/{arch}130.kdb"] = arch
    links = {
        "amdgcn": "/usr/lib/llvm-21/lib/clang/21/amdgcn",
        "include/hip": "/usr/include/hip",
        "lib/cmake": f"{_DEBIAN_LIB}/cmake",
        "lib/libamdhip64.so": f"{_DEBIAN_LIB}/libamdhip64.so",
        "lib/llvm": "/usr/lib/llvm-21",
        "llvm": "lib/llvm",
        "share/hip": "/usr/share/hip",
    }
    rocm = Deb(
        "rocm",
        "7.0.2.70002",
        depends="rocm-cmake (= 0.14.0.70002)",
        files={f"opt/rocm-7.0.2/{path}": content for path, content in files.items()},
        links={"opt/rocm": "rocm-7.0.2"} | {f"opt/rocm-7.0.2/{path}": target for path, target in links.items()},
    )
    return [rocm, Deb("rocm-cmake", "0.14.0.70002")]
