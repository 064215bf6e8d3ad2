"""Stand-ins for the toolchains that do not come from AMD's apt repository: a released image, and TheRock's wheels."""

import gzip

from imgbuild.digests import digest
from support.packages import archive, wheel
from support.rehearsal.apt import RDMA_DEBS, Deb
from support.rehearsal.base import base_image, python_debs, serve_ccache
from support.repositories import write_files
from support.services import docker

_UBUNTU = "http://archive.ubuntu.com/ubuntu/"
_TORCH = {"torch/__init__.py": "from . import version\n", "torch/version.py": "cuda = None\nhip = '7.0.0'\n"}
# Lays out Debian's hipcc as a ROCm root.
_MAKE_ROOT = """
mkdir -p "$1/bin" "$1/lib" "$1/.info"
printf '#!/bin/sh\\nexec env -u ROCM_PATH -u HIP_DEVICE_LIB_PATH /usr/bin/hipcc "$@"\\n' >"$1/bin/hipcc"
chmod +x "$1/bin/hipcc"
ln -s /usr/lib/x86_64-linux-gnu/libamdhip64.so "$1/lib/"
"""
_ROCM_SDK = f"""
import os, subprocess, sys, sysconfig

def main():
    root = os.path.join(sysconfig.get_path("purelib"), "_rocm_sdk_devel")
    if sys.argv[1:] == ["init"]:
        import rocm_sdk_core, rocm_sdk_devel
        subprocess.run(["sh", "-ec", {_MAKE_ROOT!r}, "-", root], check=True)
    else:
        assert sys.argv[1:] == ["path", "--root"] and os.path.isdir(root)
        print(root)
"""
_RELEASED_IMAGE = """
FROM {base}
COPY python/python{python}/opt python/python{python}-dev/opt python/python{python}-venv/opt /opt/
COPY held /held
RUN /opt/python{python}/bin/python{python} -m venv /opt/venv \\
 && /opt/venv/bin/pip install -q --no-index --no-deps /held/*.whl \\
 && sh -e /held/make-root /opt/rocm && echo {rocm} >/opt/rocm/.info/version && rm -r /held \\
 && for tree in /workspace/Primus /sgl-workspace/sglang; do mkdir -p $tree && touch $tree/of-the-base; done
ENV PATH={own_path}/opt/venv/bin:/opt/rocm/bin:$PATH ROCM_HOME=/opt/rocm
ENV MAX_JOBS=128 GPU_ARCHS=native NVTE_FLASH_ATTN=0 NVTE_FUSED_ATTN=1
ENTRYPOINT ["sleep"]
"""
_HELD = {
    "torch-2.12.0+rocm7": _TORCH,
    "triton-3.7.0": None,
    "numpy-2.2.0": None,
    "transformers-4.55.0": None,
    "torchtune-0.6.1": None,
    "sglang-0.5.14": None,
    "primus_turbo-0.3.0": {"primus_turbo/__init__.py": "", "primus_turbo/of_the_base.py": ""},
    "amd_aiter-0.1.14": {"aiter/__init__.py": ""},
    "flash_attn-2.8.3": {"flash_attn/__init__.py": "", "flash_attn_2_cuda.py": ""},
    "transformer_engine-2.14.0": None,
    "sdk_core-1.0": {
        "_rocm_sdk_core/__init__.py": "",
        "_rocm_sdk_core/share/amd_smi/amdsmi/__init__.py": "def amdsmi_get_lib_version():\n    return {'major': 26}\n",
    },
}


def serve_released_image(upstream, cell):
    """It has the cell's Python and ROCm version, and the variables and entry point that such images bake in."""
    python, context = cell.pins["python"], upstream.folder / "released"
    python_debs(python, context / "python")
    held = {f"held/{stem}-py3-none-any.whl": files for stem, files in _HELD.items()}
    write_files(context, {path: wheel(path.removeprefix("held/"), files=files) for path, files in held.items()})
    own_path = "/root/.cargo/bin:" if cell.toolchain_name.startswith("sglang") else ""
    dockerfile = _RELEASED_IMAGE.format(
        base=_ubuntu(upstream), python=python, rocm=cell.pins["rocm"], own_path=own_path
    )
    write_files(context, {"held/make-root": _MAKE_ROOT, "Dockerfile": dockerfile})
    name = f"imgbuild-test/stand-in-release:{digest([dockerfile, _HELD, _MAKE_ROOT])[:12]}"
    if not docker("images", "--quiet", name):
        docker("buildx", "build", "--network=none", "--provenance=false", "--tag", name, context)
    upstream.pins["base"] = name


def serve_therock(upstream):
    upstream.pins["base"] = _ubuntu(upstream, python_debs("3.12", upstream.folder / "python"))
    index = upstream.index_at("https://stable.repo.amd.com/rocm/whl-next/")
    torch, triton = "2.12.0+rocm10.0.0", "3.8.0+stand.in"
    requires = ["rocm[libraries]==10.0.0", "rocm-bootstrap", f"triton=={triton}"]
    index.add("torch", torch, requires, files=_TORCH | {"torch/_rocm_init.py": "import rocm_sdk"}, day=None)
    index.add("triton", triton, day=None)
    for name in ("core", "devel", "libraries", "device-gfx950", "device-gfx1151"):
        index.add(f"rocm-sdk-{name}", "10.0.0", day=None)
    for arch in ("gfx950", "gfx1151", "gfx115x"):
        index.add(f"amd-torch-device-{arch}", torch, [f"torch=={torch}"], files={f"torch/.kpack/{arch}": ""}, day=None)
    meta = {
        "PKG-INFO": "Metadata-Version: 2.2\nName: rocm\nVersion: 10.0.0\nRequires-Dist: rocm-sdk-core==10.0.0\n",
        "setup.py": "from setuptools import setup\nsetup(name='rocm', version='10.0.0', py_modules=['rocm_sdk'],"
        " entry_points={'console_scripts': ['rocm-sdk=rocm_sdk:main']})",
        "rocm_sdk.py": _ROCM_SDK,
    }
    sdist = gzip.compress(archive({f"rocm-10.0.0/{path}": text for path, text in meta.items()}), mtime=0)
    index.add_file("rocm", "rocm-10.0.0.tar.gz", sdist, day=None)
    upstream.index.add("rocm-bootstrap")


def _ubuntu(upstream, debs=()):
    """A base whose apt repository is a stand-in. Also serves the ccache that such a base lacks."""
    upstream.apt(_UBUNTU, "noble", [*debs, *RDMA_DEBS, Deb("liblzma-dev"), Deb("pkg-config")], origin="Ubuntu")
    serve_ccache(upstream)
    return base_image(f"RUN echo 'deb [trusted=yes] {_UBUNTU} noble main' >/etc/apt/sources.list")
