"""Reads a source's version and requirements from its files. None of its code runs."""

import lzma
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.parser import HeaderParser
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import VERSION_PATTERN, InvalidVersion, Version

from imgbuild.credentials import without_credentials, without_login
from imgbuild.errors import UsageError
from imgbuild.sources.base import Metadata, MetadataFiles
from imgbuild.sources.requirement_files import requirement_lines
from imgbuild.sources.setup_py import SetupPy
from imgbuild.sources.source_files import SourceFiles

_STATED_VERSION = re.compile(
    rf"""(?:\A\s*|^_*version_*\s*=\s*["'])(?P<found>{VERSION_PATTERN})(?:["']|\s*\Z)""", re.X | re.I | re.M
)
DAMAGED_ARCHIVE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError),
)
_EXTRA_IN_MARKER = re.compile(r'\bextra == "([^"]+)"')


def source_metadata(files: SourceFiles, reading: MetadataFiles) -> Metadata:
    pyproject, place = files.pyproject(reading.folder), files.place_of(f"{reading.folder}/pyproject.toml")
    project, published = pyproject.project, _core_metadata(files.read("PKG-INFO") or "", files.place_of("PKG-INFO"))
    lines = [line for path in reading.requirement_files for line in requirement_lines(files, path)]

    def stated(kind: str) -> tuple[str, ...]:
        return _without_extras(_requirement(line.text, line.place) for line in lines if line.kind == kind)

    if reading.requirement_files:
        requires = list(stated("requirement"))
    elif project.dependencies is not None:
        requires = [_requirement(text, place) for text in project.dependencies]
    else:
        requires = list(published.requires)
    version = project.version or published.version
    if reading.version_file:
        found = _STATED_VERSION.search(files.require(reading.version_file))
        if not found:
            cause = f"{reading.version_file} states no version"
            raise UsageError(cause, place=files.place, remedy="Correct `version_file`.")
        version = found["found"]
    return Metadata(
        version=_normal_version(version, files.place),
        requires=_without_extras(requires),
        build_requires=_without_extras(_requirement(text, place) for text in pyproject.build_system.requires),
        editable=stated("editable"),
        constraints=stated("constraint"),
        unread=tuple(without_credentials(line.text) for line in lines if line.kind == "unread constraints"),
        extras=_readable(project.extras) or published.extras or _readable(SetupPy(files, reading.folder).extras),
    )


def archive_metadata(archive: Path, reading: MetadataFiles) -> Metadata:
    try:
        if archive.suffix == ".whl":
            with zipfile.ZipFile(archive) as wheel:
                [name] = [name for name in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
                found = _core_metadata(SourceFiles(wheel.read, archive.name).require(name), archive.name)
            if not found.version:
                raise UsageError("its METADATA states no version", place=archive.name, remedy="Check its URL.")
            return found
        with files_of_tar(archive) as files:
            return source_metadata(files, reading)
    except DAMAGED_ARCHIVE as error:
        raise UsageError("is neither a wheel nor a tar archive", place=archive.name, remedy="Check its URL.") from error


@contextmanager
def files_of_tar(archive: Path) -> Iterator[SourceFiles]:
    with tarfile.open(archive) as tar:
        members = {posixpath.normpath(member.name): member for member in tar if member.isfile()}
        # As the build unpacks it: without its top folder, if it has just one.
        top = posixpath.commonpath(map(posixpath.dirname, members)).partition("/")[0]

        def read(path: str) -> bytes | None:
            member = members.get(posixpath.normpath(posixpath.join(top, path)))
            content = tar.extractfile(member) if member else None
            return content.read() if content else None

        yield SourceFiles(read, archive.name)


def _core_metadata(text: str, place: str) -> Metadata:
    headers = HeaderParser().parsestr(text)
    requires = [_requirement(str(line), place) for line in headers.get_all("Requires-Dist", [])]
    extras: dict[str, list[str]] = {str(name): [] for name in headers.get_all("Provides-Extra", [])}
    for requirement in requires:
        for name in _EXTRA_IN_MARKER.findall(requirement):
            extras.setdefault(name, []).append(requirement)
    version = _normal_version(headers["Version"], place)
    return Metadata(version=version, requires=_without_extras(requires), extras=_readable(extras))


def _readable(extras: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """An extra that makes no sense is left out, since it matters only to a stack that asks for it."""
    found: dict[str, tuple[str, ...]] = {}
    for name, lines in extras.items():
        if (
            re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII)
            and isinstance(lines, list)
            and all(isinstance(one, str) for one in lines)
        ):
            with suppress(UsageError):
                normal = canonicalize_name(name)
                found[normal] = tuple(sorted({*found.get(normal, ()), *(_requirement(line, "") for line in lines)}))
    return found


def _normal_version(version: str | None, place: str) -> str | None:
    try:
        return str(Version(str(version))) if version else None
    except InvalidVersion as error:
        raise UsageError(f"its version '{version}' is not valid", place=place) from error


def _requirement(text: str, place: str) -> str:
    """In its normal form. A login in its URL is dropped, because the lock and the manifest will hold it."""
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        raise UsageError(f"states a requirement that is not valid: {error}", place=place) from error
    requirement.url = requirement.url and without_credentials(without_login(requirement.url))
    if not (normal := str(requirement)).isprintable():
        raise UsageError(f"states a requirement that is not valid: {text!r}", place=place)
    return normal


def _without_extras(requirements: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({text for text in requirements if not re.search(r"\bextra\b", text.partition(";")[2])}))
