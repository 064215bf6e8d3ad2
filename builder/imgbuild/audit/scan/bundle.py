"""Clang's offload bundles: one per source file, holding one code object per target, plain or compressed."""

import hashlib
import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from . import elf
from .inflate import inflate
from .span import CHUNK, DamagedError, Span

PLAIN = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED = b"CCOB"

_COUNT = struct.Struct("<Q")
_ENTRY = struct.Struct("<QQQ")
_FORMAT = struct.Struct("<4xHH")
# By version: the size as stored (from version 2 on), the size when decompressed, and the start of its MD5 sum.
_COMPRESSED_HEADERS = {1: struct.Struct("<8xI8s"), 2: struct.Struct("<8xII8s"), 3: struct.Struct("<8xQQ8s")}
_TARGET = re.compile(r"-((?:gfx[0-9a-f]+(?:(?:-\d+)?-generic)?|amdgcnspirv)(?::[a-z]+[+-])*)$")
_ENTRY_ID = re.compile(rb"[a-z0-9]+-[ -~]+")
# Bitcode and SPIR-V, which the runtime finishes when it loads them.
_INTERMEDIATE_CODE = (b"BC\xc0\xde", b"\x03\x02\x23\x07")
_MAX_ENTRIES, _MAX_ID = 256, 256
_MAX_DECOMPRESSED = 16 << 30
_PAGE = 4096
_BUNDLE_START = re.compile(PLAIN + b"|" + COMPRESSED + rb"[\x01-\x03]\0[\0\x01]\0")
# Compressed data may hold the inner bundle's magic number unchanged.
_PAST_OWN_MAGIC = 52


@dataclass(frozen=True)
class Bundle:
    targets: dict[str, int]  # the bytes that each takes in the file
    size: int
    verified: bool = True  # False where only the header of a compressed bundle was read


class BundleReader:
    """Reads one file's bundles. Compressed ones are checked against their hash while they fit in `budget` bytes."""

    def __init__(self, budget: int) -> None:
        self._budget = budget

    def read(self, span: Span) -> Iterator[Bundle]:
        rest = _skip_padding(span)
        if not rest.size:
            raise DamagedError("the section for GPU code holds only zeros")
        while rest.size:
            bundle = self._compressed(rest) if rest.head(len(COMPRESSED)) == COMPRESSED else _plain(rest)
            yield bundle
            rest = _skip_padding(rest.after(bundle.size))

    def _compressed(self, span: Span) -> Bundle:
        version, method = span.unpack(_FORMAT, 0, "a compressed bundle's header")
        if not (header := _COMPRESSED_HEADERS.get(version)):
            raise DamagedError(f"a compressed bundle has the unknown version {version}")
        *stored, full_size, digest = span.unpack(header, 0, "a compressed bundle's header")
        size = stored[0] if stored else _distance_to_next(span)
        if size <= header.size or not 0 < full_size <= _MAX_DECOMPRESSED:
            raise DamagedError(f"a compressed bundle of {size} bytes claims to hold {full_size}")
        pieces = inflate(method, span.part(0, size, "a compressed bundle").after(header.size))
        start = b""
        while len(start) < CHUNK and (piece := next(pieces, None)) is not None:
            start += piece
        entries, _ = _entries(Span(io.BytesIO(start), 0, full_size))
        if verified := full_size <= self._budget:
            self._budget -= full_size
            _verify(start, pieces, full_size, digest)
        total = sum(code.size for code in entries.values())
        return Bundle({target: code.size * size // total for target, code in entries.items()}, size, verified)


def _plain(span: Span) -> Bundle:
    entries, size = _entries(span)
    for target, code in entries.items():
        magic = code.head(len(elf.LITTLE_ENDIAN_64))
        if magic.startswith(_INTERMEDIATE_CODE):
            continue
        if magic != elf.LITTLE_ENDIAN_64 or not (code_object := elf.Elf(code)).is_gpu_code:
            raise DamagedError(f"a bundle's entry for {target} is not a code object")
        found = code_object.target.partition(":")[0]
        if found != target.partition(":")[0] and not found.startswith(elf.UNKNOWN_MACHINE):
            raise DamagedError(f"a bundle's entry for {target} holds code for {found}")
    return Bundle({target: code.size for target, code in entries.items()}, size)


def _entries(span: Span) -> tuple[dict[str, Span], int]:
    """The GPU entries by target, and the bundle's size."""
    if span.head(len(PLAIN)) != PLAIN:
        raise DamagedError("other data lies where a bundle should start")
    (count,) = span.unpack(_COUNT, len(PLAIN), "a bundle's header")
    if not 0 < count <= _MAX_ENTRIES:
        raise DamagedError(f"a bundle claims {count} entries")
    entries, position, end = {}, len(PLAIN) + _COUNT.size, 0
    for _ in range(count):
        offset, size, id_size = span.unpack(_ENTRY, position, "a bundle's header")
        entry_id = span.read(position + _ENTRY.size, min(id_size, _MAX_ID), "a bundle's header")
        if id_size > _MAX_ID or not _ENTRY_ID.fullmatch(entry_id):
            raise DamagedError("a bundle's header is corrupt")
        position += _ENTRY.size + id_size
        if size:
            code = span.part(offset, size, f"the entry {entry_id.decode()}")
            end = max(end, offset + size)
            if target := _TARGET.search(entry_id.decode()):
                entries[target[1]] = code
    return entries, max(position, end)


def _verify(start: bytes, pieces: Iterator[bytes], full_size: int, digest: bytes) -> None:
    md5, size = hashlib.md5(start, usedforsecurity=False), len(start)
    while size <= full_size and (piece := next(pieces, None)) is not None:
        md5.update(piece)
        size += len(piece)
    if size != full_size:
        raise DamagedError(f"a compressed bundle does not hold the {full_size} bytes that it claims")
    if any(digest) and not md5.digest().startswith(digest):
        raise DamagedError("a compressed bundle does not match its hash")


def _skip_padding(span: Span) -> Span:
    step = _PAGE
    while chunk := span.head(step):
        if chunk != bytes(len(chunk)):
            return span.after(len(chunk) - len(chunk.lstrip(b"\0")))
        span, step = span.after(len(chunk)), CHUNK
    return span.after(span.size)


def _distance_to_next(span: Span) -> int:
    """Version 1 does not store its size: it reaches to the next bundle."""
    for offset in range(_PAST_OWN_MAGIC, span.size, CHUNK):
        if found := _BUNDLE_START.search(span.after(offset).head(CHUNK + len(PLAIN))):
            return offset + found.start()
    return span.size
