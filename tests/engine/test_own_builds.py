"""Builds what `pip` names and no index has a wheel of."""

import gzip
import json
import uuid

import pytest

from support.cli import imgbuild
from support.packages import Index, archive
from support.repositories import Repository, write_files
from support.services import docker

pytestmark = pytest.mark.slow

# Debian's torch comes without its headers, so the extension is told the version of the torch that builds it.
EXTENSION = """
import torch
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension
extension = CppExtension("built_on", ["module.cpp"], define_macros=[("TORCH_VERSION", f'"{torch.__version__}"')])
setup(name="built-on", version="1.0", cmdclass={"build_ext": BuildExtension}, ext_modules=[extension])
"""
MODULE = """
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "built_on", TORCH_VERSION};
PyMODINIT_FUNC PyInit_built_on() { return PyModule_Create(&definition); }
"""
# Its name, version and requirements are known only once it has run.
DYNAMIC = """
from setuptools import setup
setup(name="team" + "-logs", version=open("VERSION").read(), install_requires=["si" + "x"], py_modules=["logs"])
"""


@pytest.mark.usefixtures("starter_image")
def test_an_extension_and_a_repository_reach_the_image(tmp_path, web, tag):
    files = {
        "PKG-INFO": "Metadata-Version: 2.1\nName: built-on\nVersion: 1.0\n",
        "pyproject.toml": '[build-system]\nrequires = ["setuptools", "torch"]',
        "setup.py": EXTENSION,
        "module.cpp": f"{MODULE}// {uuid.uuid4()}",
    }
    index, repository = Index(web), Repository(web, "logging")
    sdist = archive({f"built_on-1.0/{path}": text for path, text in files.items()})
    index.add_file("built-on", "built_on-1.0.tar.gz", gzip.compress(sdist))
    commit = repository.commit({"setup.py": DYNAMIC, "VERSION": "6.0", "logs.py": "import six"})
    stack = {"extends": "starter", "pip": [f"git+{repository.url}@main"], "indexes": {"built-on": index.url}}
    write_files(tmp_path, {"matrix.yaml": json.dumps({"schema": 1, "stacks": {"mine": stack}})})

    built = imgbuild("build", "mine", "--arch=gfx950", "--no-smoke", "--json", "-t", tag, cwd=tmp_path)

    assert {"built-on", "team-logs"} <= built.named("artefacts").keys()
    script = "import torch, built_on, logs; print(torch.__version__.startswith(built_on.__doc__))"
    assert docker("run", "--rm", "--network=none", tag, "python", "-c", script) == "True"
    assert commit in docker("run", "--rm", "--network=none", tag, "cat", "/opt/imgbuild/manifest.json")
    imgbuild("build", "mine", "--arch=gfx950", "--no-smoke", "--locked", "-t", tag, cwd=tmp_path)
