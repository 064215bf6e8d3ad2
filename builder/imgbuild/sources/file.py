"""A file at a URL, which the lock pins by its sha256."""

import re
import tempfile
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import unquote, urlsplit

from pydantic import Field

from imgbuild.digests import file_sha256
from imgbuild.errors import FailedError, UsageError
from imgbuild.sources.base import Access, Fetch, FetchedSource, Host, LockEntry, Metadata, MetadataFiles, Probed, Sha256

_PROBE_SECONDS = 10
_FILENAME = r"\w[\w.+!-]*"


class FileEntry(LockEntry):
    kind: Literal["file"]
    filename: Annotated[str, Field(pattern=f"^{_FILENAME}$")]
    sha256: Sha256
    metadata: Metadata | None = None


class FileSource(FetchedSource):
    lock_name = "UrlWant"

    url: str
    reading: MetadataFiles | None = None

    def resolve(self, access: Access, *, place: str, keep: LockEntry | None = None) -> FileEntry:
        with tempfile.TemporaryDirectory(prefix="imgbuild-") as folder:
            access.session.download(self.url, path := Path(folder, _plain_filename(self.url, place)), place=place)
            require_unchanged(keep, self.digest, sha256 := file_sha256(path), place=place)
            return file_entry(path, self.digest, sha256, self.reading)

    def probe(self, access: Access, locked: LockEntry | None) -> Probed:
        access.session.require(self.url, timeout=_PROBE_SECONDS)
        return Probed(self.url)

    def hosts(self, locked: LockEntry | None = None) -> tuple[Host, ...]:
        return (self.url,)

    def fetch(self, locked: LockEntry | None) -> Fetch:
        if isinstance(locked, FileEntry):
            arguments = ("url", self.url, f"--sha256={locked.sha256}")
            return Fetch(arguments, locked.sha256, True, self.hosts(), filename=filename_of(self.url))
        return Fetch(("url", self.url), f"unlocked {filename_of(self.url)}", False, self.hosts())


def require_unchanged(keep: LockEntry | None, request: str, sha256: str, *, place: str) -> None:
    """For a locked file that is downloaded again only to read more of it."""
    if isinstance(keep, FileEntry) and keep.request == request and keep.sha256 != sha256:
        cause = f"checksum mismatch: {keep.filename} is no longer the file that was locked"
        raise FailedError(cause, place=place, remedy="To take the new one: imgbuild lock --update PIN")


def file_entry(path: Path, request: str, sha256: str, reading: MetadataFiles | None) -> FileEntry:
    from imgbuild.sources.metadata import archive_metadata

    metadata = archive_metadata(path, reading) if reading else None
    return FileEntry(kind="file", request=request, filename=path.name, sha256=sha256, metadata=metadata)


def filename_of(url: str) -> str:
    return unquote(urlsplit(url).path.rsplit("/", 1)[-1])


def _plain_filename(url: str, place: str) -> str:
    if not re.fullmatch(_FILENAME, name := filename_of(url)):
        cause = f"{url} does not end in a file name of letters, digits and . _ + -"
        raise UsageError(cause, place=place, remedy="Give the URL of the file itself.")
    return name
