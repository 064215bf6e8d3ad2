"""What a working folder collects besides its source: earlier builds and credentials."""

import os
import re
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.files import DATA

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# Build tools take whatever they find in these for their own earlier work, so a deleted module would be shipped.
_UNDER_BUILD = ("lib.*", "temp.*", "bdist.*", "scripts-*")
_ANYWHERE = (".eggs", "_skbuild", "CMakeCache.txt", "CMakeFiles")
_COMPILED = (".o", ".a", ".so", ".co", ".hsaco")
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\n)")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def is_old_build(path: Path, *, ignored: bool) -> bool:
    if path.parent.name == "build" and _holds(path.parents[1], *_PROJECT_FILES):
        if path.name == "lib":  # some projects keep their scripts there
            return not _holds(path.parent, "__init__.py") and (ignored or any(path.rglob("*.py")))
        return any(fnmatch(path.name, name) for name in _UNDER_BUILD) and path.is_dir()
    if path.suffix == ".egg-info":  # an unpacked sdist's lists its files
        return not any(_holds(folder, "PKG-INFO") for folder in path.parents[:2])
    if path.suffix == ".so" and ignored:  # Python would import it in place of the module that it was compiled from
        return _holds(path.parent, f"{path.name.partition('.')[0]}.py")
    return path.name in _ANYWHERE


def is_compiled(path: Path) -> bool:
    return path.suffix in _COMPILED


def is_credential(name: Path, start: bytes, *, ignored: bool) -> bool:
    """By a file's name in its source and its first bytes. Many projects commit private keys for their tests."""
    return _credential_names().match_file(name) or (
        ignored and bool(_PRIVATE_KEY.search(start)) and name.suffix != ".py"
    )


def is_lfs_pointer(start: bytes) -> bool:
    return start.startswith(_LFS_POINTER)


def _holds(folder: Path, *names: str) -> bool:
    return any(os.access(folder / name, os.F_OK) for name in names)


@cache
def _credential_names() -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(map(str, read_yaml(DATA / "credential-files.yaml")["names"]))
