"""Names the known faults in a log of any size.

Trying every pattern on every line is far too slow. So the log is read in blocks, and a pattern is tried
only on a block that holds all of its words.
"""

import gzip
import io
import re
import string
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from imgbuild.credentials import without_credentials
from imgbuild.errors import UsageError
from imgbuild.explain.signatures import Pattern, Signature, load_catalogue
from imgbuild.reports.images import LogFinding

_BLOCK_BYTES = 1 << 18
_OVERLAP_BYTES = 2048  # longer than any match
_CONTEXT_CHARACTERS = 300
_GZIP_MAGIC = b"\x1f\x8b"
_UNREADABLE = {
    **dict.fromkeys((b"\xff\xfe", b"\xfe\xff"), ("UTF-16", "Save it as UTF-8.")),
    b"PK\x03\x04": ("a zip archive", "Pipe its files in: unzip -p ARCHIVE | imgbuild explain"),
}

_ONLY_LETTERS = bytes(byte if chr(byte) in string.ascii_lowercase else ord(" ") for byte in range(256))
_COLOUR = re.compile(rb"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)")
# BuildKit repeats a failed step's command, which may hold any words.
_FAILED_COMMAND = re.compile(rb'process "(?:[^"\\\n]|\\.)*+" did not complete')
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_REST_OF_LINE = re.compile(rb"[^\r\n]*")
_PREFIXES = re.compile(
    rb"""(?: \s+
        | [^\t]+\t[^\t]+\t(?=\S*\d{4}-)                  # a CI job and step
        | \[?\d{4}-\d\d-\d\d[T ][\d:.,]+Z?\]?            # a timestamp
        | \#\#\[\w+\] | \#\d+\ | \d+\.\d+\               # a CI marker; BuildKit's step and seconds
        | \(\w+\ pid=[^)]*\) | \[rank\d+\]:              # Ray and torchrun
    )*""",
    re.VERBOSE,
)


def explain_file(path: Path) -> list[LogFinding]:
    try:
        with path.open("rb") as stream:
            return explain_stream(stream, name=str(path))
    except OSError as error:
        raise UsageError(f"cannot read the log: {error.strerror}", place=str(path)) from error


def explain_stream(stream: io.BufferedReader, *, name: str) -> list[LogFinding]:
    """Reads plain text or gzip."""
    for start, (what, remedy) in _UNREADABLE.items():
        if stream.peek(4).startswith(start):
            raise UsageError(f"cannot read the log: it is {what}", place=name, remedy=remedy)
    try:
        return _explain(_chunks(gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == _GZIP_MAGIC else stream))
    except (gzip.BadGzipFile, zlib.error) as error:
        raise UsageError(f"cannot read the log: {error}", place=name, remedy="Fetch it again.") from error


def _chunks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    try:
        while chunk := stream.read1(_BLOCK_BYTES):
            yield chunk
    except EOFError:
        return  # a killed job leaves its gzip without an end, and what it did write still counts


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Whole lines, except that a line longer than a block comes in overlapping parts."""
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if len(pending) >= _BLOCK_BYTES:
            end = pending.rfind(b"\n") + 1
            yield bytes(pending[: end or None])
            del pending[: end or -_OVERLAP_BYTES]
    yield bytes(pending)


def _explain(chunks: Iterable[bytes]) -> list[LogFinding]:
    signatures = load_catalogue().signatures
    found: dict[int, LogFinding] = {}
    first_line = 1
    for content in _blocks(chunks):
        block = _Block(content, first_line)
        earlier: list[Pattern] = []
        for number, signature in enumerate(signatures):
            if recovered_at := block.end_of_last(signature.cleared_by):
                found.pop(number, None)
            patterns = block.possible(signature.patterns)
            if number not in found and (finding := block.find(signature, patterns, recovered_at, earlier)):
                found[number] = finding
            earlier += patterns
        first_line += content.count(b"\n")
    ranked = sorted(found, key=lambda number: (signatures[number].symptom, found[number].line))
    return [found[number] for number in ranked]


class _Block:
    def __init__(self, content: bytes, first_line: int) -> None:
        self._text = _FAILED_COMMAND.sub(b"process did not complete", _COLOUR.sub(b"", content))
        self._lower = self._text.lower()
        self._first_line = first_line
        self._vocabulary = b" ".join(set(self._lower.translate(_ONLY_LETTERS).split()))

    def possible(self, patterns: Sequence[Pattern]) -> list[Pattern]:
        return [pattern for pattern in patterns if all(word in self._vocabulary for word in pattern.words)]

    def end_of_last(self, patterns: Sequence[Pattern]) -> int:
        matches = (match for pattern in self.possible(patterns) for match in pattern.regex.finditer(self._lower))
        return max((match.end() for match in matches), default=0)

    def find(
        self, signature: Signature, patterns: Sequence[Pattern], start: int, earlier: Sequence[Pattern]
    ) -> LogFinding | None:
        """The first line from `start` on that matches, unless it is ignored or an `earlier` pattern has it."""
        hits = [hit for pattern in patterns if (hit := self._first_hit(pattern, start, earlier))]
        if not hits:
            return None
        position, excerpt = min(hits)
        number = self._first_line + self._text.count(b"\n", 0, position)
        text = _CONTROL.sub(" ", excerpt).strip()
        return LogFinding(number, signature.cause, signature.fix, signature.kind, text)

    def _first_hit(self, pattern: Pattern, start: int, earlier: Sequence[Pattern]) -> tuple[int, str] | None:
        others = (*load_catalogue().ignore, *earlier)
        while match := pattern.regex.search(self._lower, start):
            begin, end = self._line_around(match.start())
            line = self._lower[begin:end].rstrip()
            if not any(other.regex.search(line) for other in others):
                return match.start(), _excerpt(self._text[begin:end], match.start() - begin)
            start = end + 1
        return None

    def _line_around(self, position: int) -> tuple[int, int]:
        """Where the line begins, after its prefixes, and where it ends."""
        begin = self._text.rfind(b"\n", 0, position) + 1
        # A progress bar redraws itself with carriage returns, so those end a line too.
        begin = max(begin, self._text.rfind(b"\r", begin, position) + 1)
        prefixes, rest = _PREFIXES.match(self._text, begin, position), _REST_OF_LINE.match(self._text, position)
        return prefixes.end() if prefixes else begin, rest.end() if rest else position


def _excerpt(line: bytes, position: int) -> str:
    """The part of a line around `position`. It is masked whole, since a cut may fall inside a credential."""
    masked, before = (without_credentials(part.decode(errors="replace")) for part in (line, line[:position]))
    middle = min(len(before), len(masked))
    return masked[max(0, middle - _CONTEXT_CHARACTERS) : middle + _CONTEXT_CHARACTERS]
