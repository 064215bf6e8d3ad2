"""What a working folder collects besides its source: earlier builds and credentials."""

import os
import re
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from imgbuild.credentials import ISSUED_TOKEN, holds_credentials
from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.files import DATA

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# Build tools take whatever they find in these for their own earlier work, so a deleted module would be shipped.
_UNDER_BUILD = ("lib.*", "temp.*", "bdist.*", "scripts-*")
_ANYWHERE = (".eggs", "_skbuild", "CMakeCache.txt", "CMakeFiles")
_COMPILED = (".o", ".a", ".so", ".co", ".hsaco")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\n)")
_INSTALLED = {"site-packages", "node_modules"}
_SETTINGS = (".conf", ".cfg", ".ini", ".toml")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def is_old_build(path: Path, *, ignored: bool) -> bool:
    if path.parent.name == "build" and _holds(path.parents[1], *_PROJECT_FILES):
        if path.name == "lib":  # projects also keep scripts there, and CMake its libraries
            is_of_setuptools = any(path.rglob("*.py")) or any(path.parent.glob("bdist.*"))
            return is_of_setuptools and not _holds(path.parent, "__init__.py")
        return any(fnmatch(path.name, name) for name in _UNDER_BUILD) and path.is_dir()
    if path.suffix == ".egg-info":  # an unpacked sdist's lists its files
        return not any(_holds(folder, "PKG-INFO") for folder in path.parents[:2])
    if path.suffix == ".so" and ignored:  # Python would import it in place of the module that it was compiled from
        return _holds(path.parent, f"{path.name.partition('.')[0]}.py")
    return path.name in _ANYWHERE


def is_compiled(path: Path) -> bool:
    return path.suffix in _COMPILED


def is_credential(name: Path, start: bytes, *, ignored: bool) -> bool:
    """By a file's name in its source, and if git ignores it by its first bytes.

    Projects and installed packages are full of keys for tests and examples, so their content says nothing.
    """
    if _credential_names().match_file(name):
        return True
    if not ignored or _INSTALLED & set(name.parts) or b"\0" in start:
        return False
    text = start.decode(errors="replace")
    has_login = name.suffix in _SETTINGS and holds_credentials(text)
    return has_login or bool(_PRIVATE_KEY.search(text) or ISSUED_TOKEN.search(text))


def is_lfs_pointer(start: bytes) -> bool:
    return start.startswith(_LFS_POINTER)


def _holds(folder: Path, *names: str) -> bool:
    return any(os.access(folder / name, os.F_OK) for name in names)


@cache
def _credential_names() -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(map(str, read_yaml(DATA / "credential-files.yaml")["names"]))
