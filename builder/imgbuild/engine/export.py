"""A container's whole file system, for an image in which nothing can be run."""

import io
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from imgbuild.engine.client import engine_errors
from imgbuild.engine.containers import created
from imgbuild.errors import HostError


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._pending = self._pending or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._pending))
        buffer[:size], self._pending = self._pending[:size], self._pending[size:]
        return size


@contextmanager
def exported(image: str) -> Iterator[IO[bytes]]:
    """The image's files as one tar stream."""
    with created(image) as container, engine_errors(f"export {image}"):
        try:
            yield io.BufferedReader(_Chunks(cast("Iterator[bytes]", container.export())))
        except tarfile.TarError as error:
            raise HostError(f"the export of {image} broke off: {error}", remedy="Repeat the command.") from error
