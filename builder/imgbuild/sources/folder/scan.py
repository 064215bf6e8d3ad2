"""Walks a working folder, and decides what of it is source."""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pathspec import GitIgnoreSpec

from imgbuild.sources.folder import leftovers
from imgbuild.sources.folder.git import ignored_in
from imgbuild.sources.folder.own_files import file_id, is_rendered_copy, rendered_in

if TYPE_CHECKING:
    from imgbuild.sources.folder.source import FolderSource

_NEVER_SOURCE = (".git", "__pycache__")
_NAMED_IN_A_WARNING = 5
_START_BYTES = 16384
_TO_KEEP = 'To keep one, list "!NAME" {listed}.'

_UNREADABLE = "left out, because they cannot be read: {}"
_SPECIAL = "left out, because an image cannot hold a pipe, socket or device: {}"
_BAD_NAME = "left out, because an image cannot hold their names: {}"
_OLD_BUILD = f"left out as an earlier build's: {{}}. {_TO_KEEP}"
_SITE_SECRET = "left out, because they hold this machine's credentials: {}"
_CREDENTIAL = f"left out as git-ignored credentials: {{}}. {_TO_KEEP}"
_KEPT_CREDENTIAL = 'these look like credentials, and are built in: {}. List each {listed}, as NAME or "!NAME".'
_LINK_OUT = "these links lead out of the folder, and what they point to is left out: {}"
_LFS_POINTER = "these are Git LFS pointers, not the files themselves: {}. Run `git lfs pull`."
_IGNORED = "git-ignored files count as source, the largest being {}. To leave them out, list them {listed}."


@dataclass(frozen=True)
class Entry:
    kind: Literal["file", "program", "link", "folder"]
    content: str = ""  # a file's sha256, or a link's target
    derived: bool = False  # it may have been made from the other files, so a build must take it for older than them


class Scan:
    def __init__(self, source: "FolderSource") -> None:
        self.entries: dict[Path, Entry] = {}  # a folder has one only if it is empty
        self._source = source
        self._root = source.path.resolve()
        self._exclude = GitIgnoreSpec.from_lines(source.exclude)
        self._on_the_way = {folder for name in source.only for folder in name.parents}
        self._secrets = {file_id(path) for path in source.own.secrets} - {None}
        above = (folder for folder in self._root.parents if not is_rendered_copy(self._root, folder))
        self._rendered = {path for folder in above for path in rendered_in(folder)}
        self._ignored: set[Path] = set()
        self._git_can_tell = True
        self._remarks: dict[str, list[str]] = defaultdict(list)
        self._ignored_sizes: dict[Path, int] = {}
        self._walk(self._root, ignored=False, quiet=not source.is_working_folder)

    @property
    def warnings(self) -> Iterator[str]:
        for text, names in self._remarks.items():
            more = len(names) - _NAMED_IN_A_WARNING
            some = ", ".join(names[:_NAMED_IN_A_WARNING]) + (f" and {more} more" if more > 0 else "")
            yield text.format(some, listed=self._source.exclude_is_listed)
        if largest := sorted(self._ignored_sizes.items(), key=lambda item: -item[1])[:3]:
            from rich.filesize import decimal

            some = ", ".join(f"{name} ({decimal(size)})" for name, size in largest)
            yield _IGNORED.format(some, listed=self._source.exclude_is_listed)

    def _walk(self, folder: Path, *, ignored: bool, quiet: bool) -> None:
        """`quiet` says that its git-ignored files are wanted, and so draw no warning."""
        children = sorted(folder.iterdir())
        if not children and folder != self._root:
            self.entries[folder.relative_to(self._root)] = Entry("folder")
        if folder == self._root or (not ignored and folder / ".git" in children):
            self._git_can_tell = (found := ignored_in(folder)) is not None
            self._ignored |= found or set()
        self._rendered |= rendered_in(folder).keys()
        own = self._source.own.in_folder(folder)
        for path in children:
            if path.name not in _NEVER_SOURCE and path not in own and path not in self._rendered:
                try:
                    self._visit(path, ignored=ignored or path in self._ignored, quiet=quiet)
                except OSError:
                    self._remark(_UNREADABLE, path)

    def _visit(self, path: Path, *, ignored: bool, quiet: bool) -> None:
        name, found = path.relative_to(self._root), path.lstat()
        match = self._exclude.check_file(f"{name}/" if stat.S_ISDIR(found.st_mode) else str(name))
        if match.include or (name not in self._on_the_way and self._source.only.isdisjoint([name, *name.parents])):
            return
        # Only a ! that names the file itself overrules a guess. One that names a folder above it does not.
        is_named = match.index is not None and _names(self._source.exclude[match.index], path)
        wanted = is_named or not self._source.is_working_folder
        quiet = quiet or (wanted and ignored)
        if ignored and self._source.is_checkout and not wanted:
            return
        if (found.st_dev, found.st_ino) in self._secrets:
            self._remark(_SITE_SECRET, path)
        elif not _is_utf8(path.name) or path.name.startswith(".wh."):  # in a layer, .wh.NAME deletes NAME
            self._remark(_BAD_NAME, path)
        elif not wanted and leftovers.is_old_build(path, ignored=ignored):
            if not ignored:
                self._remark(_OLD_BUILD, path)
        elif stat.S_ISDIR(found.st_mode):
            self._walk(path, ignored=ignored, quiet=quiet)
        elif stat.S_ISLNK(found.st_mode):
            self._take_link(path)
        elif stat.S_ISREG(found.st_mode):
            self._take_file(path, found, ignored=ignored, wanted=wanted)
            if ignored and not quiet and name in self.entries:
                self._ignored_sizes[name] = found.st_size
        else:
            self._remark(_SPECIAL, path)

    def _take_link(self, path: Path) -> None:
        """It stays a link, since one that leads out may be meant for the image, as to /opt/rocm."""
        target = str(path.readlink())
        if not _is_utf8(target):
            self._remark(_BAD_NAME, path)
            return
        place = Path(os.path.normpath(path.parent / target))
        if not place.is_relative_to(self._root):
            self._remark(_LINK_OUT, path)
        elif target.startswith("/") or f"../{self._root.name}/" in target:  # the folder has another place in the image
            target = os.path.relpath(place, path.parent)
        self.entries[path.relative_to(self._root)] = Entry("link", target)

    def _take_file(self, path: Path, found: os.stat_result, *, ignored: bool, wanted: bool) -> None:
        name = path.relative_to(self._root)
        with path.open("rb") as stream:
            start = stream.read(_START_BYTES)
            if not wanted and leftovers.is_credential(name, start, ignored=ignored):
                if ignored or not self._git_can_tell:
                    self._remark(_CREDENTIAL, path)
                    return
                self._remark(_KEPT_CREDENTIAL, path)
            sha256 = hashlib.file_digest(stream, lambda: hashlib.sha256(start)).hexdigest()
        if leftovers.is_lfs_pointer(start):
            self._remark(_LFS_POINTER, path)
        kind: Literal["file", "program"] = "program" if found.st_mode & stat.S_IXUSR else "file"
        self.entries[name] = Entry(kind, sha256, derived=ignored or leftovers.is_compiled(path))

    def _remark(self, text: str, path: Path) -> None:
        self._remarks[text].append(os.fsencode(path.relative_to(self._root)).decode(errors="backslashreplace"))


def _names(pattern: str, path: Path) -> bool:
    last = pattern.removeprefix("!").rstrip("/").rpartition("/")[2]
    return bool(last.strip("*.")) and fnmatchcase(path.name, last)


def _is_utf8(name: str) -> bool:
    return name == name.encode(errors="replace").decode()
