"""Compares a checkout with the package that an image has installed."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from imgbuild.digests import file_sha256
from imgbuild.sources.folder.git import ignored_in

_NATIVE = re.compile(
    r".*\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hip|in[cl]|[sS]|pyx|pxd|rs|cmake|co|hsaco)|(.*/)?(CMakeLists\.txt|Makefile)"
)
_NO_SOURCE = (".git", "__pycache__")
_COMPILED = re.compile(r".*\.(so(\.\d+)*|a|o|pyc)")


@dataclass(frozen=True)
class Installed:
    """As dockerfiles/edits/describe.py finds it. Each file has the start of its sha256."""

    site: str  # where a .pth file takes effect
    root: str
    python_path: str  # the root, or a folder in it
    packages: list[str]  # in that folder
    files: dict[str, str]  # by their paths from the root
    source: dict[str, str] | None  # the files that it was built from, before any patch
    is_tree: bool = False


@dataclass
class Checkout:
    folder: Path
    installed: Installed

    @cached_property
    def ignored(self) -> set[str]:
        """The topmost files and folders that git ignores."""
        return {str(path.relative_to(self.folder)) for path in ignored_in(self.folder) or ()}

    @cached_property
    def files(self) -> set[str]:
        found = set()
        for parent, folders, names in os.walk(self.folder):
            inside = f"{parent}/".removeprefix(f"{self.folder}/")
            for listed in (folders, names):
                listed[:] = [one for one in listed if one not in _NO_SOURCE and inside + one not in self.ignored]
            found |= {inside + name for name in names}
        return found

    @cached_property
    def prefix(self) -> str | None:
        """Its folder that was installed, such as `src/`. None if it has none of the package's Python."""
        return _prefix(self.files, self.installed.files)

    @cached_property
    def source(self) -> dict[str, str] | None:
        """What was built, by paths in the checkout. That may be only a part of the source."""
        source = self.installed.source or {}
        theirs = _prefix(source, self.installed.files)
        if theirs is None or not f"/{theirs}".endswith(f"/{self.prefix}"):
            return None
        above = theirs.removesuffix(self.prefix or "")
        return {path.removeprefix(above): mark for path, mark in source.items() if path.startswith(above)}

    @cached_property
    def unchanged(self) -> dict[str, str]:
        """For each installed file, the fingerprint that it has in a checkout which has not changed it."""
        return {
            path: (self.source or {}).get(f"{self.prefix}{path}", mark) for path, mark in self.installed.files.items()
        }

    def is_module(self, path: str) -> bool:
        """For a path from the root: whether it is a module of the installed packages."""
        return path.endswith(".py") and path.startswith(self._package_paths)

    def changed(self) -> Iterator[str]:
        """The package's new and changed files, by their paths from the root. Native code is not among them."""
        for own in sorted(own for own in self.files if own.startswith(self.prefix or "")):
            path = own.removeprefix(self.prefix or "")
            if _NATIVE.fullmatch(path) or _COMPILED.fullmatch(path):
                continue
            if path in self.unchanged:
                is_changed = self._fingerprint(own) not in (self.unchanged[path], None)
            else:
                belongs = self.installed.is_tree or path.startswith(self._package_paths)
                is_changed = self.is_module(path) or (belongs and self.source is not None and own not in self.source)
            if is_changed and (self.folder / own).is_file() and not (self.folder / own).is_symlink():
                yield path

    def changed_native(self) -> list[str] | None:
        """None if the image does not say what it was built from. A submodule that only one side has is passed over."""
        if self.source is None:
            return None
        ours, theirs = ({path for path in side if _NATIVE.fullmatch(path)} for side in (self.files, self.source))
        shared = {*map(posixpath.dirname, self.files)} & {*map(posixpath.dirname, self.source)}
        return sorted(
            path
            for path in ours | theirs
            if posixpath.dirname(path) in shared and self._fingerprint(path) != self.source.get(path)
            if not (self.folder / path).is_symlink()
        )

    def unpatched(self) -> list[str]:
        """The files that the build has patched, and that the checkout replaces with something else."""
        patched = {
            f"{self.prefix}{path}": mark for path, mark in self.installed.files.items() if mark != self.unchanged[path]
        }
        return [
            own
            for own, mark in patched.items()
            if not _NATIVE.fullmatch(own) and self._fingerprint(own) not in (mark, (self.source or {})[own], None)
        ]

    @cached_property
    def _package_paths(self) -> tuple[str, ...]:
        above = f"{self.installed.python_path}/".removeprefix(f"{self.installed.root}/")
        return tuple(f"{above}{name}{end}" for name in self.installed.packages for end in ("/", ".py"))

    def _fingerprint(self, path: str) -> str | None:
        return file_sha256(file)[:16] if (file := self.folder / path).is_file() else None


def _prefix(files: Collection[str], installed: Collection[str]) -> str | None:
    """The folder under which the most installed Python files lie, and of several such the topmost."""
    counts: Counter[str] = Counter()
    for path in (path for path in files if path.endswith(".py")):
        starts = [0, *(slash.end() for slash in re.finditer("/", path))]
        counts.update(path[:start] for start in starts if path[start:] in installed)
    return min(counts, key=lambda prefix: (-counts[prefix], len(prefix), prefix), default=None)
