"""One wheel or sdist on a package index, which the lock pins by its name and sha256."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from imgbuild.digests import file_sha256
from imgbuild.errors import FailedError
from imgbuild.sources.base import Access, DefaultHost, Fetch, FetchedSource, Host, LockEntry, MetadataFiles, Probed
from imgbuild.sources.file import FileEntry, file_entry, filename_of, require_unchanged


@contextmanager
def downloaded(access: Access, url: str, index: str | None, *, place: str) -> Iterator[Path]:
    """A file that an index lists. None is the site's index."""
    from imgbuild.sources.uv import index_url

    origin = urlsplit(access.site.mirrored(index) if index else index_url(access.site))
    if (address := urlsplit(url)).netloc == origin.netloc.rpartition("@")[2]:
        # The file is on the index's own host. So its URL needs no mirror, but the login that uv has dropped.
        url = address._replace(netloc=origin.netloc).geturl()
        access = replace(access, site=access.site.model_copy(update={"mirrors": {}}))
    with tempfile.TemporaryDirectory(prefix="imgbuild-") as folder:
        access.session.download(url, path := Path(folder, filename_of(url)), place=place)
        yield path


class IndexSource(FetchedSource):
    lock_name = "IndexWant"

    package: str
    specifier: str
    python: str
    sdist: bool | None = None  # None takes a wheel or an sdist
    index: str | None = None
    cutoff: str | None = None
    reading: MetadataFiles | None = None

    def resolve(self, access: Access, *, place: str, keep: LockEntry | None = None) -> FileEntry:
        wanted = self
        if isinstance(keep, FileEntry) and keep.request == self.digest and keep.metadata and keep.metadata.version:
            wanted = self.model_copy(update={"specifier": f"=={keep.metadata.version}"})
        url, listed_sha256 = wanted.find(access, place=place)
        with downloaded(access, url, self.index, place=place) as path:
            if listed_sha256 not in (None, sha256 := file_sha256(path)):
                raise FailedError(f"checksum mismatch: {path.name} is not the file that its index lists", place=place)
            require_unchanged(keep, self.digest, sha256, place=place)
            return file_entry(path, self.digest, sha256, self.reading)

    def find(self, access: Access, *, place: str) -> tuple[str, str | None]:
        """The file's URL, and its sha256 if the index lists one."""
        from imgbuild.sources.uv import resolver

        indexes = {self.package: self.index} if self.index else {}
        only = {True: ["--no-binary=:all:"], False: ["--only-binary=:all:"], None: []}[self.sdist]
        with resolver(access.site, python=self.python, cutoff=self.cutoff, indexes=indexes) as uv:
            [package] = uv.files([self.package + self.specifier], *only, "--refresh", place=place)
        file = package["sdist"] if self.sdist or "wheels" not in package else package["wheels"][0]
        return file["url"], file.get("hashes", {}).get("sha256")

    def probe(self, access: Access, locked: LockEntry | None) -> Probed:
        return Probed(filename_of(self.find(access, place="")[0]))

    def hosts(self, locked: LockEntry | None = None) -> tuple[Host, ...]:
        return (self.index or DefaultHost.PACKAGE_INDEX,)

    def fetch(self, locked: LockEntry | None) -> Fetch:
        arguments = ["index", self.package, *([f"--index={self.index}"] if self.index else [])]
        if isinstance(locked, FileEntry):
            arguments += [f"--sha256={locked.sha256}", f"--filename={locked.filename}"]
            identity = locked.sha256
        else:
            arguments += [f"--specifier={self.specifier}", *(["--sdist"] if self.sdist else [])]
            identity = f"unlocked {self.package}{self.specifier}"
        return Fetch(tuple(arguments), identity, locked is not None, self.hosts(), bool(self.sdist))
