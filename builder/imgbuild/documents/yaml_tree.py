"""YAML as a tree of text. No scalar passes through a number, so `3.10` and `1234e56` stay as typed."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from imgbuild.errors import UsageError
from imgbuild.files import DATA, DOCKERFILES, SHIPPED_MATRIX

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 32
# These two are counted with aliases expanded.
MAX_VALUES = 50_000
MAX_CHARACTERS = 4 * MAX_BYTES

_NULLS = {"", "~", "null", "Null", "NULL"}
_STANDARD_TAGS = "tag:yaml.org,2002:"
_NO_CHARACTER = re.compile("[\0\ud800-\udfff]")  # only an escape in double quotes can write one
_QUOTE_IT = "Check the indentation, and quote a value that starts with a symbol or holds ': ', '#' or brackets."


class Text(str):
    """A string that knows where it was written."""

    place: str
    folder: Path  # what a relative path in it starts from

    def __new__(cls, value: str, place: str, folder: Path) -> Self:
        text = super().__new__(cls, value)
        text.place, text.folder = place, folder
        return text

    def rewritten(self, value: str) -> "Text":
        return Text(value, self.place, self.folder)

    def as_path(self) -> Path:
        """Raises ValueError unless there is such a file or folder."""
        try:
            if self:
                return (self.folder / Path(self).expanduser()).resolve(strict=True)
        except (OSError, RuntimeError):
            pass
        raise ValueError(f"there is no file or folder '{self}' in {self.folder.absolute()}")


def place_of(value: object) -> str:
    return value.place if isinstance(value, Text) else ""


def texts_in(tree: Any) -> Iterator[Text]:
    """Every string of the tree, keys as well as values."""
    if isinstance(tree, Text):
        yield tree
    elif isinstance(tree, dict | list):
        for part in [*tree, *tree.values()] if isinstance(tree, dict) else tree:
            yield from texts_in(part)


def read_yaml(path: Path) -> dict[str, Any]:
    """The file's top-level mapping: dicts, lists, None and Text. An empty file gives an empty mapping."""
    tree = _TreeBuilder(path, _events(path, read_limited(path))).document()
    if not isinstance(tree, dict | None):
        raise UsageError("expected `key: value` lines at the top", place=f"{path}:1")
    return tree or {}


def read_limited(path: Path, max_bytes: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as stream:
            content = stream.read(max_bytes + 1)
    except OSError as error:
        raise UsageError(f"cannot be read: {error.strerror}", place=str(path), remedy="Check the path.") from error
    if len(content) > max_bytes:
        raise UsageError(f"is larger than {max_bytes} bytes", place=str(path), remedy="Split it.")
    return content


def _events(path: Path, source: bytes) -> Iterator[Any]:
    """The parser's own errors quote the line, which may hold a password, so none is chained."""
    line = 1
    try:
        # libyaml is several times faster but knows only YAML 1.1, so it reads only imgbuild's own files.
        is_shipped = path == SHIPPED_MATRIX or any(map(path.is_relative_to, (DOCKERFILES, DATA)))
        for event in YAML(typ="base", pure=not is_shipped).parse(source):
            line = event.end_mark.line + 1
            yield event
    except MarkedYAMLError as error:
        raise _syntax_error(path, source, error) from None
    except ReaderError as error:
        if error.encoding != "unicode":  # the position then counts bytes, and otherwise characters
            place = f"{path}:{len(source[: error.position + 1].splitlines())}"
            raise UsageError("is not UTF-8 or UTF-16 text", place=place, remedy="Save it as UTF-8.") from None
        line = source.decode(errors="replace").count("\n", 0, error.position) + 1
        remedy = "Remove it, or save the file as UTF-8."
        raise UsageError("holds a control character", place=f"{path}:{line}", remedy=remedy) from None
    except (ValueError, OverflowError, AssertionError) as error:  # a bad escape, or a bad %YAML line
        raise UsageError(f"is not valid YAML: {error}", place=f"{path}:{line}") from None


def _syntax_error(path: Path, source: bytes, error: MarkedYAMLError) -> UsageError:
    lines = [*source.splitlines(), b""]
    for number, line in enumerate(lines, 1):
        if line.startswith(b"<<<<<<< "):
            return UsageError("holds a merge conflict", place=f"{path}:{number}", remedy="Resolve it.")
    number = min(error.problem_mark.line + 1, len(lines))
    if b"\t" in lines[number - 1]:
        return UsageError("YAML allows no tab here", place=f"{path}:{number}", remedy="Use spaces.")
    # A quote or bracket that is never closed is noticed only further down.
    start = error.context_mark.line + 1 if error.context_mark and "block" not in error.context else number
    cause = error.problem if start == number else f"{error.problem}, {error.context} from line {start}"
    return UsageError(f"is not valid YAML: {cause}", place=f"{path}:{number}", remedy=_QUOTE_IT)


class _TreeBuilder:
    """Works on parser events, so that the limits apply before anything large is built."""

    def __init__(self, path: Path, stream: Iterator[Any]) -> None:
        self._path = path
        self._folder = path.absolute().parent
        self._events = stream
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}  # the value, and what an alias of it counts for
        self._values = 0
        self._characters = 0
        self._deepest = 0

    def document(self) -> Any:
        trees = []
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                if (tree := self._value(next(self._events), depth=0)) is not None:
                    trees.append(tree)
                if len(trees) > 1:
                    raise UsageError("a second document starts here", place=self._place(event), remedy="Keep one.")
        return trees[0] if trees else None

    def _place(self, event: Any) -> str:
        return f"{self._path}:{event.start_mark.line + 1}"

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise UsageError(f"is nested more than {MAX_DEPTH} levels deep", place=self._place(event))
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise UsageError(
                f"holds more than {MAX_VALUES} values or {MAX_CHARACTERS} characters once aliases are expanded",
                place=self._place(event),
            )

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise UsageError(f"*{event.anchor} names no finished anchor above it", place=self._place(event))
            value, values, characters, height = self._anchors[event.anchor]
            self._count(event, values, characters, depth + height)
            return value
        if event.tag and not str(event.tag).startswith(_STANDARD_TAGS):
            # Otherwise the pin !=1.0 would be read as a tag on nothing, which removes the pin.
            raise UsageError("YAML reads a leading ! as a tag", place=self._place(event), remedy="Quote the value.")
        values, characters, deepest, self._deepest = self._values, self._characters, self._deepest, depth
        self._count(event, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, events.MappingStartEvent):
            value = self._mapping(depth + 1)
        elif isinstance(event, events.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until(events.SequenceEndEvent)]
        else:
            value = self._scalar(event)
        if event.anchor:
            size = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[event.anchor] = (value, *size)
        self._deepest = max(self._deepest, deepest)
        return value

    def _scalar(self, event: Any) -> Text | None:
        if not event.style and event.value in _NULLS and event.tag != f"{_STANDARD_TAGS}str":
            return None
        # JSON, which is YAML too, writes an emoji as a pair of escapes.
        text = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        if _NO_CHARACTER.search(text):
            raise UsageError("an escape here names no character", place=self._place(event), remedy="Use single quotes.")
        return Text(text, self._place(event), self._folder)

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._until(events.MappingEndEvent):
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if not isinstance(key, Text):
                raise UsageError("a key must be text", place=self._place(event), remedy=_QUOTE_IT)
            key = key.rewritten(unicodedata.normalize("NFC", key))
            if key == "<<":
                for mapping in value if isinstance(value, list) else [value]:
                    if not isinstance(mapping, dict):
                        raise UsageError("<< takes a mapping, or a list of them", place=key.place)
                    merged = mapping | merged
            elif key in own:
                first = next(place_of(earlier) for earlier in own if earlier == key)
                raise UsageError(f"duplicate key '{key}', first at {first}", place=key.place, remedy="Keep one.")
            else:
                own[key] = value
        return {key: value for key, value in merged.items() if key not in own} | own
