"""Reads pip's requirement files. A line that names a package is kept, or refused by name."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from imgbuild.errors import UsageError
from imgbuild.sources.source_files import SourceFiles

_INCLUDE = re.compile(r"(?:(?P<limits>-c|--constraint)|-r|--requirement)[\s=]*(?P<path>\S+)")
_EDITABLE = re.compile(r"(?:-e|--editable)[\s=]*(.+)")
_EGG = re.compile(r"(?P<url>\S+?)[#&]egg=(?P<name>[\w.-]+(?:\[[\w.,-]*\])?)\S*")
_FOLDER = re.compile(r"(?P<path>\.[\w./-]*|[\w.-]+/[\w./-]*)(?P<extras>\[[\w., -]*\])?")


class Line(NamedTuple):
    text: str
    place: str
    only_limits: bool  # it is a constraint, which installs nothing


def requirement_lines(files: SourceFiles, path: str, parents: tuple[str, ...] = ()) -> Iterator[Line]:
    for written in re.sub(r"\\\r?\n", " ", files.require(path)).splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash[=\s]+\S+", "", written).strip()
        editable = _EDITABLE.fullmatch(line)
        if included := _INCLUDE.fullmatch(line):
            nested = posixpath.normpath(posixpath.join(posixpath.dirname(path), included["path"]))
            if nested not in (path, *parents):
                for found in requirement_lines(files, nested, (*parents, path)):
                    yield found._replace(only_limits=found.only_limits or bool(included["limits"]))
        elif editable or (line and not line.startswith("-")):  # a source does not get to choose the index
            text = _with_name(editable[1] if editable else line, files, place := files.place_of(path))
            yield from [Line(text, place, only_limits=False)] if text else []


def _with_name(line: str, files: SourceFiles, place: str) -> str | None:
    """A folder or a URL as NAME @ URL, so that a component or `leave_out` can answer for it."""
    if egg := _EGG.fullmatch(line):
        return f"{egg['name']} @ {egg['url']}"
    if folder := _FOLDER.fullmatch(line):
        path, extras = posixpath.normpath(folder["path"]), folder["extras"] or ""
        if path == "." and not extras:  # the component itself
            return None
        if name := files.pyproject(path).project.name:
            return f"{name}{extras} @ file:///{path}"
    elif not re.match(r"/|[\w+]+://|\S+\.(whl|zip|tar\.gz)$", line) or re.match(r"[\w.-]+(\[.*\])?\s*@", line):
        return line
    raise UsageError(
        f"requires '{line}', which no index has and a lock cannot pin",
        place=place,
        remedy="Make it a component, and list the file's other lines under `requires` in place of `requirement_files`.",
    )
