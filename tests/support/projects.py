"""A user's folder with a matrix, on a toolchain small enough to copy between engines in seconds."""

import json
import uuid

from support.cli import imgbuild
from support.repositories import write_files

# A stand-in for a ROCm toolchain: Python and a C compiler, and a version file where ROCm keeps one.
SMALL_TOOLCHAIN = {
    "pins": {"base": "debian:forky", "rocm": "7.0.2", "python": "3.14"},
    "rocm_torch": False,
    "apt": ["python3.14-venv", "gcc", "libc6-dev"],
    "build_apt": ["ccache"],
    "script": "mkdir -p /opt/rocm/.info && echo 7.0.2 >/opt/rocm/.info/version",
}


def package(name, version="1.0", dependencies=(), code=None):
    """The files of a pure-Python package. By default its code is new, so that no earlier run has built it."""
    return {
        "pyproject.toml": f'[project]\nname = "{name}"\nversion = "{version}"\n'
        f"dependencies = {json.dumps(dependencies)}\n"
        f'[tool.setuptools]\npy-modules = ["{name}"]\n',
        f"{name}.py": f"MARK = '{uuid.uuid4()}'\n" if code is None else code,
    }


def compiling(script="", **build):
    """Build settings that compile one C file, run `script`, and then make the wheel."""
    steps = [
        "echo 'int answer = 42;' >answer.c",
        "cc -c answer.c",
        script,
        'uv build -q --wheel --no-build-isolation -o "$WHEELS"',
    ]
    return {"compiles": "host", "script": "\n".join(steps), **build}


class Project:
    """The stack `mine`. Change `stack`, `components` or `toolchain`, then call it with a command."""

    def __init__(self, folder):
        self.folder = folder
        self.toolchain = dict(SMALL_TOOLCHAIN)
        self.components = {}
        self.stack = {"toolchains": ["small"], "archs": ["gfx950"], "pins": {}}
        self.other_stacks = {}
        self.comment = ""

    def add(self, name, files=None, **component):
        """A component from a folder."""
        write_files(self.folder / name, package(name) if files is None else files)
        self.pin(name, "any", path=name, **component)

    def pin(self, name, pin, **component):
        self.components[name] = {"imports": [name], **component}
        self.stack["pins"][name] = pin

    def save(self):
        stacks = {"mine": self.stack, **self.other_stacks}
        matrix = {"schema": 1, "toolchains": {"small": self.toolchain}, "components": self.components, "stacks": stacks}
        write_files(self.folder, {"matrix.yaml": self.comment + json.dumps(matrix, indent=1)})

    def __call__(self, command, *args, **options):
        self.save()
        return imgbuild(command, "mine", "--json", *args, cwd=self.folder, **options)


def actions(run):
    return {name: artefact["action"] for name, artefact in run.named("artefacts").items()}


def built(run):
    return sorted(name for name, action in actions(run).items() if action == "build")
