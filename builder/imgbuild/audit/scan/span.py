"""A part of a file, read on demand and never past its end."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

# One zstd block, so reading a compressed bundle's header reads little else.
CHUNK = 128 << 10


class DamagedError(Exception):
    """The file is truncated or corrupt."""


@dataclass(frozen=True)
class Span:
    stream: IO[bytes]
    start: int
    size: int

    def part(self, offset: int, size: int, what: str) -> "Span":
        if offset + size > self.size:
            raise DamagedError(f"{what} ends {offset + size - self.size} bytes past the end of the data")
        return Span(self.stream, self.start + offset, size)

    def after(self, offset: int) -> "Span":
        return Span(self.stream, self.start + offset, max(0, self.size - offset))

    def head(self, limit: int) -> bytes:
        self.stream.seek(self.start)
        return self.stream.read(min(limit, self.size))

    def read(self, offset: int, size: int, what: str) -> bytes:
        data = self.part(offset, size, what).head(size)
        if len(data) < size:
            raise DamagedError(f"{what} is cut short")
        return data

    def unpack(self, layout: struct.Struct, offset: int, what: str) -> tuple[Any, ...]:
        return layout.unpack(self.read(offset, layout.size, what))

    def chunks(self) -> Iterator[bytes]:
        for offset in range(0, self.size, CHUNK):
            yield self.after(offset).head(CHUNK)
