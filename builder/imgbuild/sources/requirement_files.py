"""Reads pip's requirement files. Every line that names a package becomes a requirement with a name."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from imgbuild.sources.source_files import SourceFiles

_INCLUDE = re.compile(r"""(?:(?P<limits>-c|--constraint)|-r|--requirement)[\s=]*["']?(?P<path>.+?)["']?(?:\s+-.*)?""")
_EDITABLE = re.compile(r"(?:-e|--editable)[\s=]*(.+)")
_HAS_NO_NAME = re.compile(r"[./]|[\w+]+:|[\w.-]+/|\S+\.(whl|zip|tar\.gz)$")
_PLACE = re.compile(r"(?P<place>.+?)(?:[#&]egg=(?P<egg>[\w.-]+))?(?P<extras>\[[\w., -]*\])?(?:&.*)?")


class Line(NamedTuple):
    text: str
    place: str
    kind: Literal["requirement", "editable", "constraint", "unread constraints"]


def requirement_lines(files: SourceFiles, path: str, parents: tuple[str, ...] = ()) -> Iterator[Line]:
    place = files.place_of(path)
    for written in re.sub(r"\\\r?\n", " ", files.require(path)).splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash[=\s]+\S+", "", written).strip()
        if included := _INCLUDE.fullmatch(line):
            nested = posixpath.normpath(posixpath.join(posixpath.dirname(path), included["path"]))
            if included["limits"] and files.read(nested) is None:
                yield Line(included["path"], place, "unread constraints")
            elif nested not in (path, *parents):
                for found in requirement_lines(files, nested, (*parents, path)):
                    yield (
                        found._replace(kind="constraint")
                        if included["limits"] and found.kind == "requirement"
                        else found
                    )
        elif editable := _EDITABLE.fullmatch(line):
            yield from (Line(text, place, "editable") for text in _with_name(editable[1], files))
        elif line and not line.startswith("-"):  # a source does not get to choose the index
            yield from (Line(text, place, "requirement") for text in _with_name(line, files))


def _with_name(line: str, files: SourceFiles) -> Iterator[str]:
    """A folder or a URL as NAME @ URL, so that a component or `leave_out` can answer for it."""
    if not (_HAS_NO_NAME.match(line) and (parts := _PLACE.fullmatch(line))):
        yield line
        return
    url, name = parts["place"], parts["egg"]
    if ":" not in url:
        path = posixpath.normpath(url)
        if path == "." and not parts["extras"]:  # the component itself
            return
        url, name = f"file:///{path.lstrip('/')}", files.pyproject(path).project.name
    # The last part of the path is usually the name, before a version, a ref or a suffix.
    guess = re.sub(r"(-\d|@|\.git\b|\.zip$|\.tar\.gz$).*", "", url.rstrip("/").rpartition("/")[2]).strip(".")
    yield f"{name or guess or 'unnamed'}{parts['extras'] or ''} @ {url.replace(' ', '%20')}"
