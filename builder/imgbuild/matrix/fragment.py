"""A stack's own lines of Dockerfile, taken apart as far as keys and error messages need. BuildKit checks the rest."""

import glob
import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from imgbuild.documents.text import read_text
from imgbuild.errors import UsageError, unknown

_KEYWORDS = ("RUN", "COPY", "USER", "WORKDIR", "ENTRYPOINT", "CMD", "ENV", "LABEL")
_INSTEAD = {
    "FROM": "Remove it: these lines are applied to the stack's image.",
    "ADD": "Use COPY for a file of yours, and RUN for a download.",
    "ARG": "Use ENV, or set the variable within a RUN.",
    "SHELL": "RUN uses /bin/sh. For another shell, write `RUN bash <<EOF`.",
    **dict.fromkeys(("EXPOSE", "HEALTHCHECK", "MAINTAINER", "ONBUILD", "STOPSIGNAL", "VOLUME"), "Remove it."),
}
_INSTRUCTION = re.compile(r"(?P<keyword>\S+)\s*(?P<flags>(?:--\S+\s+)*)(?P<arguments>.*)", re.S)
_CONTINUED = re.compile(r"\\[ \t]*$")
# Quoted text is matched too, so that a << inside it is passed over.
_HEREDOC = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<!\S)\d*<<(?P<tabs>-?)\s*(?P<end>[^\s<]+)(?!\S)""")
_OWN_MOUNT = re.compile(r"--mount=(.*,)?type=(cache|tmpfs)(,.*)?")


@dataclass(frozen=True)
class Instruction:
    file: Path
    line: int
    keyword: str
    flags: tuple[str, ...]
    arguments: str  # with continued lines joined
    heredocs: str = ""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def listed(self) -> list[str] | None:
        """Its arguments, if they are written as JSON."""
        with suppress(ValueError, RecursionError):
            if isinstance(words := json.loads(self.arguments), list) and all(isinstance(one, str) for one in words):
                return words
        return None

    @property
    def words(self) -> list[str]:
        return self.listed or self.arguments.split()

    def copied(self) -> Iterator[tuple[Path, bool]]:
        """What a COPY takes from the fragment's folder, and whether it names it without a wildcard."""
        for word in self.words[:-1] if self.keyword == "COPY" else ():
            if not word.startswith("<<"):
                pattern = self._source(word)
                found = sorted(glob.glob(pattern, root_dir=self.file.parent, include_hidden=True))  # noqa: PTH207
                is_named = not glob.has_magic(pattern)
                if is_named and not found:
                    raise self.error(f"there is no '{pattern}' in {self.file.parent}", "Correct the path.")
                yield from ((Path(name), is_named) for name in found)

    def error(self, cause: str, remedy: str) -> UsageError:
        return UsageError(cause, place=self.place, remedy=remedy)

    def _source(self, word: str) -> str:
        if "$" in word:
            raise self.error(f"the source {word} depends on a variable, so no key can cover it", "Write it out.")
        try:
            name = posixpath.normpath((word if self.listed else "".join(shlex.split(word))).lstrip("/") or ".")
        except ValueError:
            raise self.error(f"cannot read {word}", 'For a name with a space, write COPY ["a b", "/place"].') from None
        if name.startswith("../") or not (self.file.parent / name).resolve().is_relative_to(self.file.parent):
            raise self.error(f"{word} lies outside {self.file.parent}", "Move it there: COPY starts at that folder.")
        return name


def read_fragment(file: Path) -> tuple[Instruction, ...]:
    lines, found = enumerate(read_text(file).split("\n"), 1), []
    for number, line in lines:
        if not _is_blank(line) and (parts := _INSTRUCTION.fullmatch(_joined(line, lines).strip())):
            one = Instruction(file, number, parts["keyword"].upper(), tuple(parts["flags"].split()), parts["arguments"])
            _check(one)
            found.append(replace(one, heredocs="".join(_heredocs(one, lines))))
    return tuple(found)


def _is_blank(line: str) -> bool:
    return line.strip()[:1] in ("", "#")


def _joined(line: str, rest: Iterator[tuple[int, str]]) -> str:
    parts = [line]
    while _CONTINUED.search(parts[-1]):
        parts[-1:] = _CONTINUED.sub("", parts[-1]), next((more for _, more in rest if not _is_blank(more)), "")
    return "".join(parts)


def _heredocs(one: Instruction, rest: Iterator[tuple[int, str]]) -> Iterator[str]:
    for opening in _HEREDOC.finditer(one.arguments) if one.keyword in ("RUN", "COPY") and not one.listed else ():
        if end := re.sub(r"""['"\\]""", "", opening["end"] or ""):
            for _, line in rest:
                yield f"\n{line}"
                if line.lstrip("\t" if opening["tabs"] else "") == end:
                    break
            else:
                raise one.error(f"its <<{end} never ends", f"End it with a line that has only {end}, and no space.")


def _check(one: Instruction) -> None:
    if one.keyword in _INSTEAD:
        raise one.error(f"a last layer takes no {one.keyword}", _INSTEAD[one.keyword])
    if one.keyword not in _KEYWORDS:
        error = unknown("instruction", one.keyword[:40], _KEYWORDS, place=one.place)
        error.remedy += " If this continues the line above, end that one with a backslash."
        raise error
    if len(one.words) < (2 if one.keyword == "COPY" else 1):
        raise one.error(f"{one.keyword} lacks an argument", "Add it, or remove the line.")
    for flag in one.flags:
        if "from=" in flag or (flag.startswith("--mount") and not _OWN_MOUNT.fullmatch(flag)):
            remedy = "COPY the files from the fragment's folder. Logins and certificates come from the site's settings."
            raise one.error(f"no key can cover what {flag} brings in", remedy)
        if flag.startswith("--parents"):
            raise one.error("a last layer takes no --parents", "Name the folders in the destination.")
    if one.keyword == "LABEL" and re.search(r"""(^|\s)["']?imgbuild\.[\w.-]+["']?[=\s]""", one.arguments):
        raise one.error("labels that start with `imgbuild.` are imgbuild's own", "Choose another name.")
    list(one.copied())
