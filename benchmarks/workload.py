"""What benchmarks/rebuilds.py builds: Composable Kernel's attention kernels, and a baseline Dockerfile for them."""

import os
import shutil
from pathlib import Path

from imgbuild.plan.kernels import generator_settings
from support import flash_attn
from support.cli import REPOSITORY
from support.repositories import write_files
from support.services import docker
from support.steps import load_step

# Those of Flash Attention 2.8.3's setup.py and of torch's extension builder, for HIP 7. Two more are left out, because
# Debian's clang does not finish with them: -amdgpu-early-inline-all=true and -amdgpu-function-calls=false.
FLAGS = """
-O3 -std=c++17 -fPIC -w -fno-gpu-rdc -fgpu-flush-denormals-to-zero -fno-offload-uniform-block
-mllvm --lsr-drop-solution=1 -mllvm -enable-post-misched=0
-DCK_TILE_FMHA_FWD_FAST_EXP2=1 -DCK_TILE_FLOAT_TO_BFLOAT16_DEFAULT=3 -DCK_USE_XDL -DUSE_PROF_API=1
-DCK_ENABLE_BF16 -DCK_ENABLE_BF8 -DCK_ENABLE_FP16 -DCK_ENABLE_FP32 -DCK_ENABLE_FP64 -DCK_ENABLE_FP8 -DCK_ENABLE_INT8
-D__HIP_PLATFORM_HCC__=1 -D__HIP_PLATFORM_AMD__=1 -DUSE_ROCM=1 -D__HIP_NO_HALF_OPERATORS__=1
-D__HIP_NO_HALF_CONVERSIONS__=1 -Iinclude -Ifmha
"""
PYPROJECT = """
[build-system]
requires = ["ninja", "setuptools"]
[project]
name = "attention"
version = "1.0"
[tool.setuptools]
packages = ["attention"]
package-data = {attention = ["*.so", "*.o"]}
"""
# As torch's extension builder does it: a ninja file that names hipcc by its absolute path.
SETUP = """
import glob, os, shutil, subprocess, sys, setuptools
if "bdist_wheel" in sys.argv:
    hipcc = f"{shutil.which('hipcc')} --offload-arch={os.environ['GPU_ARCHS']} -fPIC"
    flags = " ".join(open("flags").read().split())
    sources = sorted(glob.glob("kernels/*.cu"))
    with open("build.ninja", "w") as ninja:
        print(f"rule compile\\n  command = {hipcc} {flags} -c $in -o $out", file=ninja)
        print(f"rule link\\n  command = {hipcc} -shared $in -o $out", file=ninja)
        print(*(f"build {source}.o: compile {source}" for source in sources), sep="\\n", file=ninja)
        print("build attention/kernels.so: link", *(f"{source}.o" for source in sources), file=ninja)
    subprocess.run(["ninja", "-j", os.environ["MAX_JOBS"]], check=True)
    for source in sources if os.path.exists("keep-objects") else ():
        shutil.copy(f"{source}.o", "attention")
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


class Kernels:
    """Flash Attention's generated sources, by their names."""

    def __init__(self, scratch):
        self._source = flash_attn.download(scratch)
        self.every = flash_attn.generate(self._source, scratch / "every")
        recipe = flash_attn.recipe()
        self.settings = {"batches": recipe.build.batches.model_dump(), "seconds": recipe.build.compile_seconds}
        shutil.copytree(self._source / flash_attn.GENERATOR.parent, scratch / "fmha")
        load_step("generator").prepare(generator_settings("flash-attn", recipe), self._source, scratch / "record")
        self.callable = flash_attn.generate(self._source, scratch / "callable")
        self._headers = {
            "include/ck_tile": self._source / "csrc/composable_kernel/include/ck_tile",
            "fmha": scratch / "fmha",
        }

    def first_batches(self, counts):
        """The sources of so many batches of each family, as a whole build would make them, and in order of name."""
        jobs = load_step("schedule").jobs_by_call(self.callable, self.settings).values()
        batches = sorted((job.family, job.sources) for job in jobs if job and job.kind == "batch")
        of = {family: [names for one, names in batches if one == family] for family in counts}
        return [name for family, count in counts.items() for names in of[family][:count] for name in names]

    def commit(self, repository, names, more=None):
        for place, folder in self._headers.items():
            shutil.copytree(folder, repository.folder / place)
        files = {"pyproject.toml": PYPROJECT, "setup.py": SETUP, "flags": FLAGS, "attention/__init__.py": ""}
        return repository.commit(files | {path_of(name): self.every[name] for name in names} | (more or {}))


def path_of(name):
    return str(Path("kernels", f"{name}.cu"))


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
