"""Hashes of data, files and folders."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# With `path: .` the lock lies in the source, and writing it must not move the key.
_NOT_SOURCE = {".git", "__pycache__", "imgbuild.lock"}


def digest(data: Any) -> str:
    """A hash of JSON data that ignores the order of its keys."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:32]


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def source_files(folder: Path) -> Iterator[Path]:
    """The files and links of a source folder, relative to it."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(set(folders) - _NOT_SOURCE)
        links = [name for name in folders if Path(parent, name).is_symlink()]
        yield from (Path(parent, name).relative_to(folder) for name in sorted({*files, *links} - _NOT_SOURCE))


def is_executable(path: Path) -> bool:
    return bool(path.stat().st_mode & 0o100)


def folder_digest(folder: Path) -> str:
    def describe(path: Path) -> object:
        return str(path.readlink()) if path.is_symlink() else [file_sha256(path), is_executable(path)]

    return digest({str(name): describe(folder / name) for name in source_files(folder)})
