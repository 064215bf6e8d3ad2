"""A file at a URL, which the lock pins by its sha256."""

import tempfile
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import unquote, urlsplit

from pydantic import Field

from imgbuild.digests import file_sha256
from imgbuild.sources.base import Access, Fetch, FetchedSource, Host, LockEntry, Metadata, MetadataFiles, Probed, Sha256

_PROBE_SECONDS = 10


class FileEntry(LockEntry):
    kind: Literal["file"]
    filename: Annotated[str, Field(pattern=r"^\w[\w.+!-]*$")]
    sha256: Sha256
    metadata: Metadata | None = None


class FileSource(FetchedSource):
    lock_name = "UrlWant"

    url: str
    reading: MetadataFiles | None = None

    def resolve(self, access: Access, *, place: str, keep: LockEntry | None = None) -> FileEntry:
        with tempfile.TemporaryDirectory(prefix="imgbuild-") as folder:
            access.session.download(self.url, path := Path(folder, filename_of(self.url)), place=place)
            return file_entry(path, self.digest, file_sha256(path), self.reading)

    def probe(self, access: Access, locked: LockEntry | None) -> Probed:
        access.session.require(self.url, timeout=_PROBE_SECONDS)
        return Probed(self.url)

    def hosts(self, locked: LockEntry | None = None) -> tuple[Host, ...]:
        return (self.url,)

    def fetch(self, locked: LockEntry | None) -> Fetch:
        if isinstance(locked, FileEntry):
            return Fetch(("url", self.url, f"--sha256={locked.sha256}"), locked.sha256, True, self.hosts())
        return Fetch(("url", self.url), f"unlocked {filename_of(self.url)}", False, self.hosts())


def file_entry(path: Path, request: str, sha256: str, reading: MetadataFiles | None) -> FileEntry:
    from imgbuild.sources.metadata import archive_metadata

    metadata = archive_metadata(path, reading) if reading else None
    return FileEntry(kind="file", request=request, filename=path.name, sha256=sha256, metadata=metadata)


def filename_of(url: str) -> str:
    return unquote(urlsplit(url).path.rsplit("/", 1)[-1])
