"""The known faults, as data/signatures.yaml describes them."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Annotated

from pydantic import BaseModel, ConfigDict, PlainValidator
from ruamel.yaml import YAML

from imgbuild.files import DATA

# Escapes, classes, groups and optional characters: a match need not hold their letters.
_NOT_LITERAL = re.compile(r"\\.|\[(?:\\.|[^]])*\]|\((?:\\.|[^\\])*\)|\w(?=[?*{])")
_LEADING_CHOICE = re.compile(r"\(([^()]*)\)(?![?*+{])(.*)")


@dataclass(frozen=True)
class Pattern:
    regex: re.Pattern[bytes]
    words: tuple[bytes, ...]  # every match holds them all


def _compile(source: str) -> Pattern:
    words = re.findall("[a-z]+", _NOT_LITERAL.sub(" ", source))
    # An unbounded gap would take quadratic time on a very long line.
    regex = re.compile(source.replace(".*", ".{0,400}").encode(), re.MULTILINE)
    return Pattern(regex, tuple(word.encode() for word in sorted(words, key=len, reverse=True)))


def _compile_all(sources: list[str]) -> tuple[Pattern, ...]:
    """Spells `(a|b)c` as `ac` and `bc`, because `re` is much quicker with a pattern that begins with a literal."""
    spellings: list[str] = []
    for source in sources:
        choice = _LEADING_CHOICE.fullmatch(source)
        spellings += [first + choice[2] for first in choice[1].split("|")] if choice else [source]
    return tuple(map(_compile, spellings))


_Patterns = Annotated[tuple[Pattern, ...], PlainValidator(_compile_all)]


class Signature(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: str
    cause: str
    fix: str
    patterns: _Patterns
    symptom: bool = False
    cleared_by: _Patterns = ()


class Catalogue(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    ignore: _Patterns
    signatures: tuple[Signature, ...]


@cache
def load_catalogue() -> Catalogue:
    return Catalogue.model_validate(YAML(typ="safe").load(DATA / "signatures.yaml"))
