"""Decides which sibling sources are compiled as one, and writes the file that includes them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

ALIAS = re.compile(r"^using (\w+)\s*=", re.M)
CONDITION = re.compile(r"^\s*#\s*(?:el)?if.*", re.M)
MACRO = re.compile(r"^\s*#\s*(define|undef)\b", re.M)


def split(names: Iterable[str], most: int, depth: int = 0) -> Iterator[list[str]]:
    """By the words of their names, from the left, until each batch is small enough.

    So a new source changes only the batch that it joins, and near names, whose templates are alike, stay together.
    """
    names = sorted(names)
    if len(names) <= most:
        yield names
        return
    by_word = defaultdict(list)
    for name in names:
        by_word[tuple(name.split("_")[depth : depth + 1])].append(name)
    for group in by_word.values():
        yield from split(group, most, depth + 1)


def conditions(source: Path) -> str | None:
    """Its #if lines, by which it may hold code for only some archs.

    None if it can join no batch, because a macro of its own would reach the sources after it.
    """
    text = source.read_text(errors="replace")
    return None if MACRO.search(text) else " ".join(" ".join(CONDITION.findall(text)).split())


def as_one(sources: Sequence[Path], private: Iterable[str]) -> str:
    """Each source is included untouched. Its type aliases and `private` names get a suffix, so that they do not clash.

    The first keeps its names, because the headers are read while it is.
    """
    lines = []
    for number, source in enumerate(sources):
        names = sorted({*ALIAS.findall(source.read_text(errors="replace")), *private}) if number else []
        lines += [f"#define {name} {name}_of_source_{number}" for name in names]
        lines += [f'#include "{source}"', *(f"#undef {name}" for name in names)]
    return "\n".join(lines) + "\n"
