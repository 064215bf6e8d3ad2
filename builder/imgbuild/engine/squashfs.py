"""Writes and reads a squashfs file system, which may lie in a SIF file."""

import os
import struct
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from imgbuild.engine.programs import find_program, program_failure, run_program
from imgbuild.errors import UsageError

_MOST_THREADS = 32  # with many more, its memory would not do
_BLOCK_BYTES = 1 << 20
# Every kernel and every squashfuse reads gzip. By default mksquashfs would take a quarter of the host's memory.
_WRITING = ("-tar", "-noappend", "-quiet", "-no-progress", "-exit-on-error", "-root-mode", "755", "-mem", "80M")
_COMPRESSION = ("-comp", "gzip", "-Xcompression-level", "4")

_SUPERBLOCK = struct.Struct("<4s36xQ")  # its magic, and the bytes that the file system takes
_SIF_HEADER = struct.Struct("<32x9s47xqq")  # its magic, and the number and the offset of its descriptors
_SIF_DESCRIPTOR = struct.Struct("<i?12xq176xii376x")  # type, whether used, offset, file system, kind of partition
_PARTITION, _SQUASHFS, _PRIMARY = 0x4004, 1, 2
_MOST_DESCRIPTORS = 1024


def write_squashfs(tar: IO[bytes], file: Path, on_progress: Callable[[int], None]) -> None:
    """Nothing is unpacked. `on_progress` is given the bytes read so far."""
    threads = min(len(os.sched_getaffinity(0)), _MOST_THREADS)
    command = [find_program("mksquashfs"), "-", str(file), *_WRITING, *_COMPRESSION, "-processors", str(threads)]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as printed,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=printed, stderr=printed) as writer,
    ):
        assert writer.stdin
        done = 0
        try:
            with suppress(BrokenPipeError), writer.stdin:  # it says why
                while block := tar.read(_BLOCK_BYTES):
                    writer.stdin.write(block)
                    on_progress(done := done + len(block))
            writer.wait()
        finally:
            writer.kill()
        if writer.returncode:
            printed.seek(0)
            raise program_failure("mksquashfs", printed.read())


@dataclass(frozen=True)
class Squashfs:
    file: Path
    offset: int

    @classmethod
    def open(cls, file: Path) -> Self:
        with file.open("rb") as stream:
            try:
                stream.seek(offset := _offset_in_sif(stream))
                magic, size = _SUPERBLOCK.unpack(stream.read(_SUPERBLOCK.size))
            except (struct.error, ValueError, OSError):
                magic = None
        if magic != b"hsqs":
            remedy = "Name a file that `imgbuild export`, Apptainer or enroot wrote, or copy it again."
            raise UsageError("holds no squashfs file system", place=str(file), remedy=remedy)
        if (missing := offset + size - file.stat().st_size) > 0:
            raise UsageError(f"is cut short by {missing} bytes", place=str(file), remedy="Copy it again.")
        return cls(file, offset)

    def read_file(self, path: str) -> bytes | None:
        with self._unpacked(None, path) as root:
            found = root / path.lstrip("/")
            return found.read_bytes() if found.resolve() == found and found.is_file() else None

    @contextmanager
    def as_tar(self, scratch: Path) -> Iterator[IO[bytes]]:
        """unsquashfs cannot stream, so this takes the room of the unpacked files under `scratch`."""
        with self._unpacked(scratch) as root:
            command = [find_program("tar"), "--create", "--ignore-failed-read", "--directory", str(root), "."]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as tar:
                assert tar.stdout
                yield tar.stdout

    @contextmanager
    def _unpacked(self, scratch: Path | None, *paths: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="imgbuild-", dir=scratch) as folder:
            root = Path(folder, "root").resolve()
            # Only root can make a device, and that is no reason to stop.
            flags = ("-no-progress", "-no-xattrs", "-no-exit-code", "-data-queue", "32", "-frag-queue", "32")
            run_program("unsquashfs", *flags, "-offset", str(self.offset), "-dest", root, self.file.absolute(), *paths)
            yield root


def _offset_in_sif(stream: IO[bytes]) -> int:
    """Of its root file system. Zero for a file that is no SIF."""
    magic, count, start = _SIF_HEADER.unpack(stream.read(_SIF_HEADER.size))
    if magic != b"SIF_MAGIC":
        return 0
    stream.seek(start)
    for _ in range(min(count, _MOST_DESCRIPTORS)):
        kind, is_used, offset, file_system, role = _SIF_DESCRIPTOR.unpack(stream.read(_SIF_DESCRIPTOR.size))
        if is_used and (kind, file_system, role) == (_PARTITION, _SQUASHFS, _PRIMARY):
            return int(offset)
    return 0
