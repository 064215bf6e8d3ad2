"""Reads a source's version and requirements from its files. None of its code runs."""

import posixpath
import re
import tarfile
import tomllib
import zipfile
from collections.abc import Callable, Iterable, Iterator
from email.parser import HeaderParser
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import VERSION_PATTERN, InvalidVersion, Version

from imgbuild.errors import UsageError
from imgbuild.sources.base import Metadata, MetadataFiles

ReadFile = Callable[[str], str | None]

_DEFAULT_BUILD_REQUIRES = ["setuptools", "wheel"]
_STATED_VERSION = re.compile(
    rf"""(?:\A\s*|^_*version_*\s*=\s*["'])(?P<found>{VERSION_PATTERN})(?:["']|\s*\Z)""", re.X | re.I | re.M
)


def source_metadata(read: ReadFile, reading: MetadataFiles, *, place: str) -> Metadata:
    try:
        pyproject = tomllib.loads(read(posixpath.join(reading.folder, "pyproject.toml")) or "")
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"its pyproject.toml is not valid: {error}", place=place) from error
    project: dict[str, Any] = pyproject.get("project", {})
    published = _core_metadata(read("PKG-INFO") or "", place)
    if reading.requirement_files:
        lines = [line for path in reading.requirement_files for line in _requirement_lines(read, path, place)]
    else:
        lines = project.get("dependencies", published.requires)
    version = project.get("version", published.version)
    if reading.version_file:
        found = _STATED_VERSION.search(_must_read(read, reading.version_file, place))
        if not found:
            raise UsageError(f"{reading.version_file} states no version", place=place, remedy="Correct `version_file`.")
        version = found["found"]
    return Metadata(
        version=_normal_version(version, place),
        requires=_requirements(lines, place),
        build_requires=_requirements(pyproject.get("build-system", {}).get("requires", _DEFAULT_BUILD_REQUIRES), place),
    )


def archive_metadata(archive: Path, reading: MetadataFiles) -> Metadata:
    try:
        if archive.suffix == ".whl":
            with zipfile.ZipFile(archive) as wheel:
                [name] = [name for name in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
                return _core_metadata(wheel.read(name).decode(), archive.name)
        with tarfile.open(archive) as tar:
            members = {member.name.partition("/")[2]: member for member in tar if member.isfile()}

            def read(path: str) -> str | None:
                member = members.get(posixpath.normpath(path))
                content = tar.extractfile(member) if member else None
                return content.read().decode() if content else None

            return source_metadata(read, reading, place=archive.name)
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, ValueError) as error:
        raise UsageError("is neither a wheel nor a tar archive", place=archive.name, remedy="Check its URL.") from error


def _core_metadata(text: str, place: str) -> Metadata:
    headers = HeaderParser().parsestr(text)
    requires = _requirements(headers.get_all("Requires-Dist", []), place)
    return Metadata(version=_normal_version(headers["Version"], place), requires=requires)


def _normal_version(version: str | None, place: str) -> str | None:
    try:
        return str(Version(version)) if version else None
    except InvalidVersion as error:
        raise UsageError(f"its version '{version}' is not valid", place=place) from error


def _requirements(lines: Iterable[str], place: str) -> tuple[str, ...]:
    """Sorted, and without those of extras."""
    try:
        requirements = [Requirement(line) for line in lines]
    except InvalidRequirement as error:
        raise UsageError(f"states a requirement that is not valid: {error}", place=place) from error
    return tuple(sorted({str(found) for found in requirements if not re.search(r"\bextra\b", str(found.marker))}))


def _requirement_lines(read: ReadFile, path: str, place: str, parents: tuple[str, ...] = ()) -> Iterator[str]:
    for written in _must_read(read, path, place).replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash\S+", "", written).strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(\S+)", line):
            nested = posixpath.normpath(posixpath.join(posixpath.dirname(path), included[1]))
            if nested not in (path, *parents):
                yield from _requirement_lines(read, nested, place, (*parents, path))
        elif line and not line.startswith("-"):  # a source does not get to choose the index
            yield line


def _must_read(read: ReadFile, path: str, place: str) -> str:
    if (text := read(path)) is None:
        raise UsageError(f"holds no file {path}", place=place, remedy="Correct the path in the component.")
    return text
