"""Decompresses a piece at a time, so that memory does not grow with the data."""

import ctypes
import zlib
from collections.abc import Iterator
from functools import cache

from .span import CHUNK, DamagedError, Span

try:
    import zstandard
except ImportError:  # Inside an image, the system's libzstd does the work.
    zstandard = None  # type: ignore[assignment]


def inflate(method: int, data: Span) -> Iterator[bytes]:
    """`method` is a value of LLVM's compression::Format."""
    if method == 0:
        return _zlib(data)
    if method == 1:
        return _zstandard(data) if zstandard else _libzstd(data)
    raise DamagedError(f"a bundle has the unknown compression method {method}")


def _corrupt(reason: object) -> DamagedError:
    return DamagedError(f"a compressed bundle is corrupt ({reason})")


def _zlib(data: Span) -> Iterator[bytes]:
    decoder = zlib.decompressobj()
    try:
        for chunk in data.chunks():
            while not decoder.eof and (piece := decoder.decompress(chunk, CHUNK)):
                yield piece
                chunk = decoder.unconsumed_tail
    except zlib.error as error:
        raise _corrupt(error) from error


class _Reader:
    def __init__(self, data: Span) -> None:
        self._chunks = data.chunks()

    def read(self, _size: int) -> bytes:
        return next(self._chunks, b"")


def _zstandard(data: Span) -> Iterator[bytes]:
    try:
        yield from zstandard.ZstdDecompressor().read_to_iter(_Reader(data), CHUNK, CHUNK)  # type: ignore[arg-type]
    except zstandard.ZstdError as error:
        raise _corrupt(error) from error


class _Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t), ("position", ctypes.c_size_t))


@cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libzstd.so.1")
    except OSError as error:  # Not a fault of the file being read, so it must not pass for one.
        raise ImportError("neither zstandard nor libzstd is installed") from error
    library.ZSTD_createDStream.restype = ctypes.c_void_p
    library.ZSTD_decompressStream.restype = ctypes.c_ssize_t  # Error codes read as negative numbers.
    return library


def _libzstd(data: Span) -> Iterator[bytes]:
    library = _library()
    decoder = ctypes.c_void_p(library.ZSTD_createDStream())
    room = ctypes.create_string_buffer(CHUNK)
    try:
        for chunk in data.chunks():
            source = _Buffer(chunk, len(chunk), 0)
            filled = True
            while filled or source.position < source.size:
                sink = _Buffer(ctypes.cast(room, ctypes.c_char_p), CHUNK, 0)
                pending = library.ZSTD_decompressStream(decoder, ctypes.byref(sink), ctypes.byref(source))
                if pending < 0:
                    raise _corrupt(f"zstd error {-pending}")
                yield ctypes.string_at(room, sink.position)
                if not pending:
                    return
                filled = sink.position == CHUNK
    finally:
        library.ZSTD_freeDStream(decoder)
