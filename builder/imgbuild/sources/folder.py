"""A folder on this machine. No lock pins it: its files decide its key each time that it is planned."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from imgbuild.digests import digest, file_sha256
from imgbuild.sources.base import Metadata, MetadataFiles

# With `path: .` the lock lies in the source, and writing it must not move the key.
_NOT_SOURCE = {".git", "__pycache__", "imgbuild.lock"}


@dataclass(frozen=True)
class FolderSource:
    path: Path

    @cached_property
    def files(self) -> list[Path]:
        """Its files and links, relative to it."""
        found: list[Path] = []
        for parent, folders, files in os.walk(self.path):
            folders[:] = sorted(set(folders) - _NOT_SOURCE)
            links = [name for name in folders if Path(parent, name).is_symlink()]
            found += (Path(parent, name).relative_to(self.path) for name in sorted({*files, *links} - _NOT_SOURCE))
        return found

    @property
    def identity(self) -> str:
        def describe(path: Path) -> object:
            return str(path.readlink()) if path.is_symlink() else [file_sha256(path), is_executable(path)]

        return digest({str(name): describe(self.path / name) for name in self.files})

    def metadata(self, reading: MetadataFiles) -> Metadata:
        from imgbuild.sources.metadata import source_metadata

        def read(path: str) -> str | None:
            return (self.path / path).read_text(encoding="utf-8-sig") if (self.path / path).is_file() else None

        return source_metadata(read, reading, place=str(self.path))


def is_executable(path: Path) -> bool:
    return bool(path.stat().st_mode & 0o100)
