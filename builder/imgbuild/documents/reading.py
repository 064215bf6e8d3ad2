"""YAML as a tree of text. No scalar passes through a number, so `3.10` and `1234e56` stay as typed."""

import codecs
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from imgbuild.errors import UsageError

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 200_000  # counted with aliases expanded

_NULLS = {"", "~", "null", "Null", "NULL"}
_BYTE_ORDER_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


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


def place_of(value: object) -> str:
    return value.place if isinstance(value, Text) else ""


def read_yaml(path: Path) -> dict[str, Any]:
    """The file's top-level mapping: dicts, lists, None and Text. An empty file gives an empty mapping."""
    source = _decode(path)
    try:
        tree = _TreeBuilder(path, YAML(typ="base", pure=True).parse(source)).document()
    except MarkedYAMLError as error:
        raise _syntax_error(path, source, error) from error
    except ReaderError as error:
        line = source.count("\n", 0, error.position) + 1
        raise UsageError("holds a control character", place=f"{path}:{line}", remedy="Remove it.") from error
    if not isinstance(tree, dict | None):
        raise UsageError("expected `key: value` lines at the top", place=f"{path}:1")
    return tree or {}


def _decode(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot be read: {error.strerror}", place=str(path), remedy="Check the path.") from error
    if len(content) > MAX_BYTES:
        raise UsageError(f"is larger than {MAX_BYTES} bytes", place=str(path), remedy="Split it.")
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if content.startswith(mark)), "utf-8-sig")
    try:
        return content.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError("is not UTF-8 or UTF-16 text", place=f"{path}:{line}", remedy="Save it as UTF-8.") from error


def _syntax_error(path: Path, source: str, error: MarkedYAMLError) -> UsageError:
    lines = source.split("\n")
    for number, line in enumerate(lines, 1):
        if line.startswith("<<<<<<< "):
            return UsageError("holds a merge conflict", place=f"{path}:{number}", remedy="Resolve it.")
    number = min(error.problem_mark.line + 1, len(lines))
    if "\t" in lines[number - 1]:
        return UsageError("YAML allows no tab here", place=f"{path}:{number}", remedy="Use spaces.")
    return UsageError(f"is not valid YAML: {error.problem}", place=f"{path}:{number}")


class _TreeBuilder:
    """Works on parser events, so that the limits apply before anything large is built."""

    def __init__(self, path: Path, stream: Iterator[Any]) -> None:
        self._path = path
        self._folder = path.absolute().parent
        self._events = stream
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its depth
        self._values = 0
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

    def _count(self, event: Any, values: int, depth: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise UsageError(f"is nested more than {MAX_DEPTH} levels deep", place=self._place(event))
        if self._values > MAX_VALUES:
            raise UsageError(f"holds more than {MAX_VALUES} values once aliases are expanded", place=self._place(event))

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise UsageError(f"*{event.anchor} names no finished anchor above it", place=self._place(event))
            value, size, height = self._anchors[event.anchor]
            self._count(event, size, depth + height)
            return value
        values_before, deepest_before, self._deepest = self._values, self._deepest, depth
        self._count(event, 1, depth)
        if isinstance(event, events.MappingStartEvent):
            value = self._mapping(depth + 1)
        elif isinstance(event, events.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until(events.SequenceEndEvent)]
        elif not event.style and event.value in _NULLS:
            value = None
        else:
            value = Text(event.value, self._place(event), self._folder)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - values_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._until(events.MappingEndEvent):
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if not isinstance(key, Text):
                raise UsageError("a key must be text", place=self._place(event))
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
