"""No lock pins a folder: its files decide its key each time that it is planned."""

import os
import shutil
import time
from dataclasses import astuple, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from imgbuild.digests import digest
from imgbuild.sources.base import Metadata, MetadataFiles
from imgbuild.sources.folder.own_files import OwnFiles

if TYPE_CHECKING:
    from imgbuild.sources.folder.scan import Scan

_DERIVED_AGE_SECONDS = 3600


@dataclass(frozen=True)
class FolderSource:
    path: Path
    exclude: tuple[str, ...] = ()
    own: OwnFiles = field(default_factory=OwnFiles)
    is_working_folder: bool = True  # False where each file was put there for the build, so that none is a leftover
    is_checkout: bool = False  # it stands for a commit, so what git ignores is left out, and tags give its version
    only: frozenset[Path] = frozenset([Path()])  # the files and folders in it that count
    exclude_is_listed: str = "under `exclude`"  # for the warnings

    @cached_property
    def scan(self) -> "Scan":
        from imgbuild.sources.folder.scan import Scan

        return Scan(self)

    @property
    def identity(self) -> str:
        return digest({str(name): astuple(entry) for name, entry in self.scan.entries.items()})

    @property
    def warnings(self) -> list[str]:
        return [f"{self.path}: {text}" for text in self.scan.warnings]

    def metadata(self, reading: MetadataFiles) -> Metadata:
        from imgbuild.sources.folder.git import version_of_checkout
        from imgbuild.sources.metadata import source_metadata
        from imgbuild.sources.source_files import SourceFiles

        def read(path: str) -> bytes | None:
            return (self.path / path).read_bytes() if (self.path / path).is_file() else None

        found = source_metadata(SourceFiles(read, str(self.path)), reading)
        if found.version or not (self.is_checkout and reading.version_from_tags):
            return found
        return found.model_copy(update={"version": version_of_checkout(self.path)})

    def copy_to(self, folder: Path) -> None:
        """The modes and the order of the times are fixed, so that neither the umask nor the copying reaches a wheel."""
        now, folders = time.time(), {folder}
        folder.mkdir(parents=True, exist_ok=True)
        for name, entry in self.scan.entries.items():
            copy = folder / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            folders.update(folder / parent for parent in name.parents)
            if entry.kind == "folder":
                copy.mkdir(exist_ok=True)
                folders.add(copy)
            elif entry.kind == "link":
                copy.symlink_to(entry.content)
            else:
                shutil.copyfile(self.path / name, copy)
                copy.chmod(0o755 if entry.kind == "program" else 0o644)
                # Never a fixed time: BuildKit would take a changed file of the same size for the one that it has.
                os.utime(copy, (now, now - _DERIVED_AGE_SECONDS if entry.derived else now))
        for made in folders:
            made.chmod(0o755)
