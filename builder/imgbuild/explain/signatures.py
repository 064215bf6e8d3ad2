"""The known faults, as data/signatures.yaml describes them."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Annotated

from pydantic import BaseModel, ConfigDict, PlainValidator
from ruamel.yaml import YAML

from imgbuild.files import DATA

_LEADING_CHOICE = re.compile(r"\(([^()]*)\)(?![?*+{])(.*)")
_ESCAPED_OR_CLASS = re.compile(r"\\.|\[(?:\\.|[^]])*\]")
_INNERMOST_GROUP = re.compile(r"\([^()]*\)")
_OPTIONAL_OR_SPECIAL = re.compile(r".(?:[?*]|\{[\d,]*\})|[.+^$\0]")


@dataclass(frozen=True)
class Pattern:
    regex: re.Pattern[bytes]
    anchor: bytes  # every match holds it


def _longest_literal(source: str) -> str:
    rest, replaced = _ESCAPED_OR_CLASS.sub("\0", source), 1
    while replaced:
        rest, replaced = _INNERMOST_GROUP.subn("\0", rest)
    return max(_OPTIONAL_OR_SPECIAL.split(rest), key=len)


def _compile(source: str) -> Pattern:
    # An unbounded gap would take quadratic time on a very long line.
    regex = re.compile(source.replace(".*", ".{0,400}").encode(), re.MULTILINE)
    return Pattern(regex, _longest_literal(source).encode())


def _compile_all(sources: list[str | list[str]]) -> tuple[Pattern, ...]:
    """Spells `(a|b)c` as `ac` and `bc`, because `re` is much quicker with a pattern that begins with a literal."""
    spellings: list[str] = []
    for source in chain.from_iterable([one] if isinstance(one, str) else one for one in sources):  # or a list's alias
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
    about: tuple[str, ...] = ()


class Catalogue(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    progress: _Patterns
    ignore: _Patterns
    signatures: tuple[Signature, ...]


@cache
def load_catalogue() -> Catalogue:
    return Catalogue.model_validate(YAML(typ="safe").load(DATA / "signatures.yaml"))
