"""What benchmarks/rebuilds.py builds: Composable Kernel's attention kernels, and a baseline Dockerfile for them."""

import os
import shutil
import subprocess
import sys
import tarfile

from imgbuild.engine.engine import Engine
from imgbuild.network.site import Site
from imgbuild.sources.base import Access
from imgbuild.sources.index import IndexSource
from support.cli import REPOSITORY
from support.repositories import write_files
from support.services import docker

PYPROJECT = """
[build-system]
requires = ["ninja", "setuptools"]
[project]
name = "attention"
version = "1.0"
[tool.setuptools]
packages = ["attention"]
package-data = {attention = ["*.so"]}
"""
# As torch's extension builder does it: a ninja file that names hipcc by its absolute path.
SETUP = """
import glob, os, shutil, subprocess, sys, setuptools
if "bdist_wheel" in sys.argv:
    hipcc = f"{shutil.which('hipcc')} --offload-arch={os.environ['GPU_ARCHS']} -fPIC"
    flags = "-O3 -std=c++17 -w -DCK_TILE_FMHA_FWD_FAST_EXP2=1 -fgpu-flush-denormals-to-zero -Iinclude -Ifmha"
    sources = sorted(glob.glob("kernels/*.cu"))
    with open("build.ninja", "w") as ninja:
        print(f"rule compile\\n  command = {hipcc} {flags} -c $in -o $out", file=ninja)
        print(f"rule link\\n  command = {hipcc} -shared $in -o $out", file=ninja)
        print(*(f"build {source}.o: compile {source}" for source in sources), sep="\\n", file=ninja)
        print("build attention/kernels.so: link", *(f"{source}.o" for source in sources), file=ninja)
    subprocess.run(["ninja", "-j", os.environ["MAX_JOBS"]], check=True)
setuptools.setup()
"""
# One chain in upstream's manner: a ccache mount and the CMake launchers, each component installed as it is built.
DOCKERFILE = """
ARG TOOLCHAIN=scratch
FROM $TOOLCHAIN
ENV CCACHE_DIR=/ccache
ENV CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_HIP_COMPILER_LAUNCHER=ccache
ARG ARCH MAX_JOBS
ENV GPU_ARCHS=$ARCH PYTORCH_ROCM_ARCH=$ARCH CMAKE_ARGS=-DCMAKE_HIP_ARCHITECTURES=$ARCH PIP_NO_CACHE_DIR=1
RUN --mount=type=secret,id=ca pip install --cert /run/secrets/ca cmake ninja scikit-build-core setuptools
ARG REPOSITORY COMMIT
RUN --mount=type=cache,target=/ccache git clone $REPOSITORY /attention && git -C /attention checkout $COMMIT \\
 && pip install --no-build-isolation --no-deps /attention
COPY hip-cmake /hip-cmake
RUN --mount=type=cache,target=/ccache pip install --no-build-isolation --no-deps /hip-cmake
COPY hip-ninja /hip-ninja
RUN --mount=type=cache,target=/ccache pip install --no-build-isolation --no-deps /hip-ninja
COPY requirements.txt /
RUN --mount=type=secret,id=ca pip install --cert /run/secrets/ca --no-deps -r /requirements.txt
"""


def kernel_commits(repository, count, scratch):
    """Commits `count` forward kernels of head size 128 in bf16, then two changes. Returns the commits by name."""
    access = Access(Site(), Engine())
    url, _ = IndexSource(package="flash-attn", specifier="==2.8.3", python="3.12", sdist=True).find(access, place="")
    access.session.download(url, scratch / "sdist", place="")
    with tarfile.open(scratch / "sdist") as sdist:
        sdist.extractall(scratch, filter="data")
    ck = scratch / "flash_attn-2.8.3/csrc/composable_kernel"
    shutil.copytree(ck / "include/ck_tile", repository.folder / "include/ck_tile")
    shutil.copytree(ck / "example/ck_tile/01_fmha", repository.folder / "fmha")
    generate = [sys.executable, ck / "example/ck_tile/01_fmha/generate.py", "-d", "fwd", "--receipt", "2"]
    subprocess.run([*generate, "--output_dir", scratch / "generated"], check=True)
    sources = sorted((scratch / "generated").glob("fmha_fwd_d128_bf16_*.cpp"))[:count]
    kernels = {f"kernels/{source.stem}.cu": source.read_text() for source in sources}
    changed = min(kernels)
    return {
        "first": repository.commit(
            kernels | {"pyproject.toml": PYPROJECT, "setup.py": SETUP, "attention/__init__.py": ""}
        ),
        "no kernel": repository.commit({"attention/__init__.py": "CHANGED = True\n"}),
        "one kernel": repository.commit({changed: kernels[changed] + "\nint changed = 1;\n"}),
    }


class Baseline:
    def __init__(self, folder, project, toolchain, repository, cache):
        self.cache_to = f"--cache-to=type=registry,ref={cache},mode=max"
        self.cache_from = f"--cache-from=type=registry,ref={cache}"
        self._folder = folder
        self._args = {"TOOLCHAIN": toolchain, "REPOSITORY": repository, "MAX_JOBS": os.cpu_count()}
        shutil.copytree(REPOSITORY / "examples", folder)
        [section] = project("lock").json["stacks"].values()
        packages = section["image/python"]["packages"]
        requirements = "".join(f"{name}=={package['version']}\n" for name, package in packages.items())
        write_files(folder, {"Dockerfile": DOCKERFILE, "requirements.txt": requirements})

    def build(self, engine, commit, arch, *flags):
        args = [f"--build-arg={name}={value}" for name, value in {**self._args, "COMMIT": commit, "ARCH": arch}.items()]
        trusted = os.environ.get("IMGBUILD_CA_BUNDLE", "/etc/ssl/certs/ca-certificates.crt")
        common = ["--network=host", "--provenance=false", "--tag=baseline", f"--secret=id=ca,src={trusted}"]
        docker("buildx", "build", *common, *args, *flags, self._folder, env=engine.env)
