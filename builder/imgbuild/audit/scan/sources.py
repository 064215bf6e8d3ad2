"""Fills a snapshot from a folder, a wheel or a tar stream. Nothing is ever unpacked under its own name."""

# Paths stay strings: an image has hundreds of thousands, and a snapshot travels as JSON.
# ruff: noqa: PTH113, PTH115, PTH116, PTH118, PTH119, PTH123

import os
import re
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, cast

from .binary import HEAD_SIZE, Contents, is_binary, read_binary, read_by_name
from .snapshot import Snapshot
from .span import Span

_TEXT = re.compile(
    r"(-info/(RECORD|METADATA|PKG-INFO)|\.egg-info|/dpkg/info/[^/]+\.list"
    r"|/torch/version\.py|/\.info/version|/imgbuild/(manifest|base)\.json)$"
)
_TEXT_ENDINGS = (
    "RECORD",
    "METADATA",
    "PKG-INFO",
    ".egg-info",
    ".list",
    "version.py",
    "version",
    "manifest.json",
    "base.json",
)
_TEXT_LIMIT = 32 << 20
# These are most of an image's files and hold no GPU code. Skipping them is what makes a scan quick.
_NEVER_BINARY = (".py", ".pyc", ".pyi", ".h", ".hpp", ".cuh", ".cpp", ".inc", ".json", ".gz", ".cmake", ".pm", ".txt")
# A wheel may expand to this many times its size, plus the allowance.
_WHEEL_RATIO, _WHEEL_ALLOWANCE = 100, 256 << 20
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)

_Opener = Callable[[], IO[bytes]]


def add_folder(snapshot: Snapshot, root: str, budget: int, skip: Collection[str] = ()) -> None:
    """Links are recorded, not followed, except those to a file outside `root`, which would else go unread."""
    inside = os.path.join(os.path.realpath(root), "")
    folders = [root]
    while folders:
        with _unreadable_is_damage(snapshot, folder := folders.pop()), os.scandir(folder) as entries:
            for entry in entries:
                with _unreadable_is_damage(snapshot, entry.path):
                    if entry.is_symlink():
                        if inside == "/" or os.path.realpath(entry).startswith(inside) or not os.path.isfile(entry):
                            snapshot.links[entry.path] = os.readlink(entry)
                        else:
                            add_file(snapshot, entry.path, budget)
                    elif entry.is_file():
                        add_file(snapshot, entry.path, budget)
                    elif entry.is_dir() and entry.path not in skip:
                        snapshot.entries[entry.path] = (entry.stat().st_mode, 0)
                        folders.append(entry.path)


def add_file(snapshot: Snapshot, path: str, budget: int) -> None:
    status = os.stat(path)
    snapshot.entries[path] = (status.st_mode, status.st_size)
    _add_content(snapshot, path, partial(_open, path), budget, seekable=True)


def _open(path: str) -> IO[bytes]:
    return open(path, "rb")


def add_tar(snapshot: Snapshot, stream: IO[bytes], budget: int) -> None:
    with tarfile.open(fileobj=stream, mode="r|", bufsize=256 << 10) as tar:
        for member in tar:
            path = os.path.normpath(f"/{member.name}")
            if member.issym():
                snapshot.links[path] = member.linkname
            elif member.isdir():
                snapshot.entries[path] = (stat.S_IFDIR | member.mode, 0)
            elif member.islnk():
                _add_again(snapshot, path, os.path.normpath(f"/{member.linkname}"))
            elif member.isfile():
                snapshot.entries[path] = (stat.S_IFREG | member.mode, member.size)
                _add_content(snapshot, path, cast(_Opener, partial(tar.extractfile, member)), budget, seekable=False)


def _add_again(snapshot: Snapshot, path: str, original: str) -> None:
    for table in vars(snapshot).values():
        if original in table:
            table[path] = table[original]


def _add_content(snapshot: Snapshot, path: str, opener: _Opener, budget: int, *, seekable: bool) -> None:
    if path.endswith(_TEXT_ENDINGS) and _TEXT.search(path):
        with opener() as stream:
            # A package's description follows its first blank line.
            text = stream.read(_TEXT_LIMIT).decode(errors="replace")
            snapshot.texts[path] = text.partition("\n\n")[0] if path.endswith(("METADATA", "PKG-INFO")) else text
        return
    if path.endswith(_NEVER_BINARY):
        return
    size = snapshot.entries[path][1]
    with opener() as stream:
        head = stream.read(HEAD_SIZE)
        is_wheel = path.endswith(".whl") and ".whl/" not in path
        if not is_wheel and not is_binary(head):
            if contents := read_by_name(path, head, size):
                snapshot.binaries[path] = contents
            return
        with _spooled(head, stream, seekable) as file:
            if is_wheel:
                _add_wheel(snapshot, path, file, budget)
            else:
                snapshot.binaries[path] = read_binary(Span(file, 0, size), budget, os.path.basename(path))


def _add_wheel(snapshot: Snapshot, path: str, file: IO[bytes], budget: int) -> None:
    place = path
    try:
        with zipfile.ZipFile(file) as wheel:
            members = [member for member in wheel.infolist() if not member.filename.endswith("/")]
            expanded = sum(member.file_size for member in members)
            if expanded > snapshot.entries[path][1] * _WHEEL_RATIO + _WHEEL_ALLOWANCE:
                raise zipfile.BadZipFile(f"it expands to {expanded} bytes, over {_WHEEL_RATIO} times its size")
            for member in members:
                place = f"{path}/{member.filename}"
                # zipfile cannot bound the memory of the other methods.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.header_offset < 0:
                    raise zipfile.BadZipFile("it is neither stored nor deflated, or lies outside the archive")
                snapshot.entries[place] = (stat.S_IFREG, member.file_size)
                _add_content(snapshot, place, partial(wheel.open, member), budget, seekable=False)
    except _ZIP_ERRORS as error:
        snapshot.binaries[place] = Contents(damage=f"cannot be unpacked: {str(error) or 'it ends early'}")


@contextmanager
def _spooled(head: bytes, stream: IO[bytes], seekable: bool) -> Iterator[IO[bytes]]:
    if seekable:
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        copy.write(head)
        shutil.copyfileobj(stream, copy)
        yield copy


@contextmanager
def _unreadable_is_damage(snapshot: Snapshot, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        snapshot.binaries[path] = Contents(damage=f"cannot be read: {error.strerror}")
