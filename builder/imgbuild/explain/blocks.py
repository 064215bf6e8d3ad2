"""A log of any size as blocks of lines, without its colours."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from imgbuild.credentials import without_credentials
from imgbuild.errors import UsageError

_BLOCK_BYTES = 1 << 18
_OVERLAP_BYTES = 2048  # longer than any match
_CONTEXT_CHARACTERS = 300
_GZIP_MAGIC = b"\x1f\x8b"
_UNREADABLE = {
    **dict.fromkeys((b"\xff\xfe", b"\xfe\xff"), ("UTF-16", "Save it as UTF-8.")),
    b"PK\x03\x04": ("a zip archive", "Pipe its files in: unzip -p ARCHIVE | imgbuild explain"),
}

_COLOUR = re.compile(rb"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)")
# BuildKit repeats a failed step's command, which may hold any words.
_FAILED_COMMAND = re.compile(rb'process "(?:[^"\\\n]|\\.)*+" did not complete')
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_REST_OF_LINE = re.compile(rb"[^\r\n]*")
_PREFIXES = re.compile(
    rb"""(?: \s+
        | [^\t]+\t[^\t]+\t(?=\S*\d{4}-)                  # a CI job and step
        | \[?\d{4}-\d\d-\d\d[T ][\d:.,]+Z?(?:\ \w+)*\]   # a timestamp, with SGLang's rank
        | \[?\d{4}-\d\d-\d\d[T ][\d:.,]+Z?
        | \#\#\[\w+\] | \#\d+\ | \d+\.\d+\               # a CI marker; BuildKit's step and seconds
        | \([\w .=:-]*pid=[^)]*\) | \[(?:rank|default)\d+\]: | \d+:\   # Ray, torchrun and srun
        | ERROR\ [\d-]+\ [\d:.]+\ \[[\w./]+:\d+\]        # vLLM
    )*""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Block:
    text: bytes
    lower: bytes
    first_line: int

    def line_number(self, position: int) -> int:
        return self.first_line + self.text.count(b"\n", 0, position)

    def line_around(self, position: int) -> tuple[int, int, int]:
        """Where the line begins, where its prefixes end, and where it ends."""
        begin = self.text.rfind(b"\n", 0, position) + 1
        # A progress bar redraws itself with carriage returns, so those end a line too.
        begin = max(begin, self.text.rfind(b"\r", begin, position) + 1)
        prefixes, rest = _PREFIXES.match(self.text, begin, position), _REST_OF_LINE.match(self.text, position)
        return begin, prefixes.end() if prefixes else begin, rest.end() if rest else position


def blocks_of(stream: io.BufferedReader, *, name: str) -> Iterator[Block]:
    """Reads plain text or gzip."""
    for start, (what, remedy) in _UNREADABLE.items():
        if stream.peek(4).startswith(start):
            raise UsageError(f"cannot read the log: it is {what}", place=name, remedy=remedy)
    first_line = 1
    try:
        for content in _lines(_chunks(gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == _GZIP_MAGIC else stream)):
            text = _FAILED_COMMAND.sub(b"process did not complete", _COLOUR.sub(b"", content))
            yield Block(text, text.lower(), first_line)
            first_line += content.count(b"\n")
    except (gzip.BadGzipFile, zlib.error) as error:
        raise UsageError(f"cannot read the log: {error}", place=name, remedy="Fetch it again.") from error


def prefix_length(line: bytes) -> int:
    prefixes = _PREFIXES.match(line)
    return prefixes.end() if prefixes else 0


def excerpt(line: bytes, position: int = 0) -> str:
    """The part of a line around `position`. It is masked whole, since a cut may fall inside a credential."""
    masked, before = (without_credentials(part.decode(errors="replace")) for part in (line, line[:position]))
    middle = min(len(before), len(masked))
    return _CONTROL.sub(" ", masked[max(0, middle - _CONTEXT_CHARACTERS) : middle + _CONTEXT_CHARACTERS]).rstrip()


def _chunks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    try:
        while chunk := stream.read1(_BLOCK_BYTES):
            yield chunk
    except EOFError:
        return  # a killed job leaves its gzip without an end, and what it did write still counts


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Whole lines, except that a line longer than a block comes in overlapping parts."""
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if len(pending) >= _BLOCK_BYTES:
            end = pending.rfind(b"\n") + 1
            yield bytes(pending[: end or None])
            del pending[: end or -_OVERLAP_BYTES]
    yield bytes(pending)
