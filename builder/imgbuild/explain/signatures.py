"""The known faults, as data/signatures.yaml describes them."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, pairwise
from typing import Annotated

from pydantic import BaseModel, ConfigDict, PlainValidator
from ruamel.yaml import YAML

from imgbuild.files import DATA

_SHORTEST_ANCHOR = 3
_CHOICE = re.compile(r"\((?!\?)[^()]*\)(?![?*+{])")
_ESCAPED_OR_CLASS = re.compile(r"\\.|\[(?:\\.|[^]])*\]")
_INNERMOST_GROUP = re.compile(r"\([^()]*\)")
_OPTIONAL_OR_SPECIAL = re.compile(r".(?:[?*]|\{[\d,]*\})|[.+^$\0]")


@dataclass(frozen=True)
class Pattern:
    source: str
    anchors: frozenset[bytes]  # every match holds them all

    @cached_property
    def regex(self) -> re.Pattern[bytes]:
        # An unbounded gap would take quadratic time on a very long line.
        return re.compile(self.source.replace(".*", ".{0,400}").encode(), re.MULTILINE)


def _anchors(source: str) -> frozenset[bytes]:
    rest, replaced = _ESCAPED_OR_CLASS.sub("\0", source), 1
    while replaced:
        rest, replaced = _INNERMOST_GROUP.subn("\0", rest)
    return frozenset(text.encode() for text in _OPTIONAL_OR_SPECIAL.split(rest) if len(text) >= _SHORTEST_ANCHOR)


def _spellings(source: str) -> list[str]:
    """Spells `a(b|c)` as `ab` and `ac`. Each has a longer literal text, and so is tried on fewer logs."""
    plain = _ESCAPED_OR_CLASS.sub(lambda match: "\0" * len(match[0]), source)
    for choice in _CHOICE.finditer(plain):
        start, end = choice.span()
        if plain.count("(", 0, start) == plain.count(")", 0, start):  # in no other group
            bars = [start, *(place for place in range(start, end) if plain[place] == "|"), end - 1]
            options = (source[left + 1 : right] for left, right in pairwise(bars))
            return [one for option in options for one in _spellings(source[:start] + option + source[end:])]
    return [source]


def _patterns(sources: list[str | list[str]]) -> tuple[Pattern, ...]:
    flat = chain.from_iterable([one] if isinstance(one, str) else one for one in sources)  # or a list's alias
    return tuple(Pattern(one, _anchors(one)) for source in flat for one in _spellings(source))


_Patterns = Annotated[tuple[Pattern, ...], PlainValidator(_patterns)]


class Signature(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: str
    cause: str
    fix: str
    patterns: _Patterns
    symptom: bool = False
    cleared_by: _Patterns = ()
    about: tuple[str, ...] = ()


class Catalogue(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    progress: _Patterns
    ignore: _Patterns
    signatures: tuple[Signature, ...]


@cache
def load_catalogue() -> Catalogue:
    return Catalogue.model_validate(YAML(typ="safe").load(DATA / "signatures.yaml"))
