"""Resolves a file to its sha256, by downloading it."""

import tempfile
import time
from pathlib import Path
from urllib.parse import unquote, urlsplit

import requests

from imgbuild.digests import file_sha256
from imgbuild.errors import FailedError, HostError, UsageError
from imgbuild.lock.format import FileEntry
from imgbuild.lock.metadata import archive_metadata
from imgbuild.lock.requests import IndexWant, UrlWant
from imgbuild.lock.uv import index_url, resolver
from imgbuild.network.site import Site

_ATTEMPTS = 4
_TRANSIENT = {408, 429, 500, 502, 503, 504}


def open_url(url: str, site: Site, *, timeout: float = 60, follow: bool = True) -> requests.Response:
    """A streamed GET through the site's mirror, proxy, CA bundle and credentials."""
    url = site.mirrored(url)
    with requests.Session() as session:
        return session.get(
            url,
            stream=True,
            timeout=timeout,
            allow_redirects=follow,
            auth=site.login(url),
            proxies=site.proxies_for(url),
            verify=str(site.ca_bundle) if site.ca_bundle else True,
            headers={"Accept-Encoding": "identity"},
        )


def filename_of(url: str) -> str:
    return unquote(urlsplit(url).path.rsplit("/", 1)[-1])


def resolve_file(want: UrlWant | IndexWant, site: Site, *, place: str) -> FileEntry:
    if isinstance(want, UrlWant):
        url, published = want.url, None
    else:
        url, published = find_on_index(want, site, place=place)
        index, address = urlsplit(site.mirrored(want.index) if want.index else index_url(site)), urlsplit(url)
        if address.netloc == index.netloc.rpartition("@")[2]:
            # It lies on the mirror already, and needs the login that uv has dropped from the URL.
            url, site = address._replace(netloc=index.netloc).geturl(), site.model_copy(update={"mirrors": {}})
    with tempfile.TemporaryDirectory(prefix="imgbuild-") as folder:
        path = Path(folder, filename_of(url))
        download(url, path, site, place=place)
        sha256 = file_sha256(path)
        if published not in (None, sha256):
            raise FailedError(f"checksum mismatch: {path.name} is not the file that its index lists", place=place)
        metadata = archive_metadata(path, want.reading) if want.reading else None
    return FileEntry(kind="file", request=want.request, filename=path.name, sha256=sha256, metadata=metadata)


def find_on_index(want: IndexWant, site: Site, *, place: str) -> tuple[str, str | None]:
    """The file's URL, and its sha256 if the index publishes one."""
    indexes = {want.package: want.index} if want.index else {}
    with resolver(site, python=want.python, cutoff=want.cutoff, indexes=indexes) as uv:
        only = {True: ["--no-binary=:all:"], False: ["--only-binary=:all:"], None: []}[want.sdist]
        [package] = uv.files([want.package + want.specifier], *only, "--refresh", place=place)
    file = package["sdist"] if want.sdist or "wheels" not in package else package["wheels"][0]
    return file["url"], file.get("hashes", {}).get("sha256")


def download(url: str, path: Path, site: Site, *, place: str) -> None:
    for attempt in range(_ATTEMPTS):
        time.sleep(attempt)
        try:
            with open_url(url, site) as response:
                if response.ok:
                    with path.open("wb") as file:
                        file.writelines(response.iter_content(1 << 20))
                    return
                problem = f"HTTP {response.status_code} {response.reason}"
                if response.status_code in (404, 410):
                    cause = site.redacted(f"there is no {url} ({problem})")
                    raise UsageError(cause, place=place, remedy="Check the pin and the URL.")
                if response.status_code not in _TRANSIENT:
                    break
        except requests.RequestException as error:
            problem = str(error)
    raise HostError(
        site.redacted(f"cannot download {url}: {problem}"),
        place=place,
        remedy="Check the network. A private host needs --netrc; a mirror, --mirror.",
    )
