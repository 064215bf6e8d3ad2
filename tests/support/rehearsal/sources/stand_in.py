"""What the stand-in builds share. It runs inside the build, beside each stand-in's setup.py."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import setuptools

_KERNEL = """
#include <Python.h>
#include <hip/hip_runtime.h>
__global__ void double_each(float *values) { values[threadIdx.x] *= 2; }
"""
_MODULE = """
static PyModuleDef module_NAME = {PyModuleDef_HEAD_INIT, "NAME"};
PyMODINIT_FUNC PyInit_NAME() { return PyModule_Create(&module_NAME); }
"""
_CMAKE = """
cmake_minimum_required(VERSION 3.26)
project(stand_in LANGUAGES HIP)
add_library(kernel MODULE kernel.hip)
target_include_directories(kernel PRIVATE ${PYTHON_INCLUDE})
"""
_BUILD = Path("kernel-build").absolute()
_INCLUDE = sysconfig.get_path("include")
_staged = {}


def require(condition, problem):
    if not condition:
        sys.exit(f"stand-in refuses: {problem}")


def holds(path, text="pinned"):
    return Path(path).is_file() and text in Path(path).read_text()


def archs_from(variable, separator=";"):
    return [arch for arch in os.environ.get(variable, "").split(separator) if arch]


def compile_with_hipcc(archs, *modules):
    """By its absolute path, as torch's extension builder calls it."""
    hipcc = [f"{os.environ['ROCM_HOME']}/bin/hipcc", "-fPIC", *(f"--offload-arch={arch}" for arch in archs)]
    _write_source(modules)
    _run(*hipcc, f"-I{_INCLUDE}", "-c", "kernel.hip", "-o", "kernel.o")
    _run("c++", "-shared", "kernel.o", f"-L{os.environ['ROCM_HOME']}/lib", "-lamdhip64", "-o", "libkernel.so")


def compile_with_cmake(archs, *modules):
    _write_source(modules)
    (_BUILD / "CMakeLists.txt").write_text(_CMAKE)
    _run("cmake", "-GNinja", f"-DCMAKE_HIP_ARCHITECTURES={';'.join(archs)}", f"-DPYTHON_INCLUDE={_INCLUDE}", ".")
    _run("cmake", "--build", ".", "--parallel", os.environ["MAX_JOBS"])


def setup(name, version, packages, requires=()):
    """The wheel holds every file of the `packages` folders, and the modules compiled."""

    class Build(setuptools.Command):
        initialize_options = finalize_options = lambda _: None

        def run(self):
            library = Path(self.get_finalized_command("build").build_lib)
            for package in packages:
                shutil.copytree(package, library / package, dirs_exist_ok=True)
            for path, built in _staged.items():
                (library / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(built, library / path)

        def get_source_files(self):
            return []

    class Platform(setuptools.Distribution):
        def has_ext_modules(self):
            return True

    classes = {"cmdclass": {"build_ext": Build}, "distclass": Platform}
    setuptools.setup(name=name, version=version, install_requires=list(requires), packages=[], **classes)


def _write_source(modules):
    _BUILD.mkdir(exist_ok=True)
    definitions = [_MODULE.replace("NAME", module.rpartition(".")[2]) for module in modules]
    (_BUILD / "kernel.hip").write_text("".join([_KERNEL, *definitions]))
    _staged.update({f"{module.replace('.', '/')}.so": _BUILD / "libkernel.so" for module in modules})


def _run(*command):
    require(subprocess.run(command, cwd=_BUILD).returncode == 0, f"{command[0]} failed")
