"""The newest release of each pin that is a tag or a version. Locking leaves those where they are."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote, urljoin

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from imgbuild.errors import FailedError, ImgbuildError
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import Slot, held_slot
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.layers import fill
from imgbuild.matrix.values import COMMIT
from imgbuild.references import mirrored_reference, split_tag
from imgbuild.registry.client import Repository
from imgbuild.release.changes import compare_link
from imgbuild.reports.releases import NewestRelease
from imgbuild.sources.base import Access
from imgbuild.sources.clone import cloned
from imgbuild.sources.file import FileSource, filename_of
from imgbuild.sources.git import GitEntry
from imgbuild.sources.index import IndexSource
from imgbuild.sources.uv import python_releases, resolver
from imgbuild.versions import as_version

# A number that is part of a word, as in mi30x or rocm700, tells images apart and does not count their releases.
_RELEASE_NUMBER = re.compile(r"(\d+(?:\.\d+)+|(?:(?<![^\W_])|(?<=^v))\d+(?![^\W_]))")


def newest_releases(resolution: Resolution, access: Access) -> Iterator[NewestRelease]:
    """Whatever the stack's cutoff. A list of releases that cannot be had costs only its own row."""
    cell = resolution.cell
    followers = {one for name in cell.pins for one in _followers(cell, name)}
    for name in sorted(cell.pins.keys() - followers):
        try:
            if found := _newest(resolution, name, access):
                yield found
        except ImgbuildError as error:
            yield NewestRelease(name, cell.pins[name], None, problem=error.cause)


def _newest(resolution: Resolution, name: str, access: Access) -> NewestRelease | None:
    cell, pin = resolution.cell, resolution.cell.pins[name]
    fetched_as = next(iter(_followers(cell, name)), name)
    source = resolution.fetched.get(held_slot(fetched_as)) or resolution.fetched.get(Slot(name))
    if name == "base":
        return _newest_base(pin, access)
    if COMMIT.fullmatch(pin):
        return None
    if isinstance(entry := resolution.entries.get(Slot(name)), GitEntry):
        return _newest_tag(name, pin, entry, access)
    if isinstance(source, FileSource) and pin.endswith(".whl"):
        return NewestRelease(name, filename_of(source.url), _newest_wheel(source.url, access))
    if not (version := as_version(pin.removeprefix("=="))):
        return None
    if name in cell.components and name not in cell.built:
        source = resolution.index_source(name)
    if isinstance(source, IndexSource):
        return NewestRelease(name, pin, max(version, _newest_on_index(source, access), key=Version))
    if folder := _apt_folder(cell, name):
        return NewestRelease(name, pin, _highest(version, _listing(folder, access)))
    if name == "python" and not cell.toolchain.prebuilt:
        return NewestRelease(name, pin, ".".join(_highest(version, python_releases()).split(".")[:2]))
    if name in cell.components:  # a folder, or one file
        return None
    return NewestRelease(name, pin, None, problem="the base or the toolchain's own steps bring it")


def _highest(pinned: str, names: Iterable[str]) -> str:
    releases = (name for name in names if as_version(name) and not Version(name).is_prerelease)
    return max([pinned, *releases], key=Version)


def _followers(cell: Cell, name: str) -> list[str]:
    """The pins that are written as `${name}`, as TheRock's packages follow `rocm`."""
    written = cell.written.toolchain.get("pins", {})
    return [other for other in cell.pins if written.get(other) == f"${{{name}}}" and other not in cell.set_pins]


def _newest_base(reference: str, access: Access) -> NewestRelease | None:
    """Among the tags that differ from its own only in their release numbers."""
    repository, tag = split_tag(reference)
    if not tag or len(parts := _RELEASE_NUMBER.split(tag)) == 1:
        return None
    tags = Repository(mirrored_reference(repository, access.site), access.site).tags()
    alike = (one for one in tags if _form(_RELEASE_NUMBER.split(one)) == _form(parts))
    newest = max([tag, *alike], key=lambda one: [Version(number) for number in _RELEASE_NUMBER.findall(one)])
    return NewestRelease("base", f"{repository}:{tag}", f"{repository}:{newest}")


def _form(parts: list[str]) -> tuple[list[str], list[bool]]:
    """A tag's words, and which of its numbers have dots, so that a date is no later release of 26.4."""
    return parts[::2], ["." in number for number in parts[1::2]]


def _newest_tag(name: str, pin: str, entry: GitEntry, access: Access) -> NewestRelease | None:
    with cloned(entry.repository, access.site) as clone:
        if pin.startswith("pr/") or clone.is_branch(pin) or not (newest := clone.newest_release()):
            return None
        if as_version(pin) and Version(pin) >= Version(newest):
            return NewestRelease(name, pin, pin, 0)
        behind = clone.count_between(entry.commit, newest)
    return NewestRelease(name, pin, newest, behind, compare_link(entry.repository, pin, newest))


def _newest_on_index(source: IndexSource, access: Access) -> str:
    indexes = {source.package: source.index} if source.index else {}
    with resolver(access.site, python=source.python, cutoff=None, indexes=indexes) as uv:
        return str(uv.files([source.package], "--refresh", place="")[0]["version"])


def _newest_wheel(url: str, access: Access) -> str:
    """Among the files beside it that are for the same package, Python and platform."""
    package, *_, python, abi, platform = (pinned := filename_of(url)).split("-")
    form = re.compile(rf"{re.escape(package)}-([^-]+)-{re.escape(f'{python}-{abi}-{platform}')}")
    listed = filter(None, map(form.fullmatch, _listing(urljoin(url, "."), access)))
    alike = (match[0] for match in listed if as_version(match[1]))
    return max([pinned, *alike], key=lambda one: parse_wheel_filename(one)[1])


def _apt_folder(cell: Cell, name: str) -> str | None:
    """The folder that has an apt repository for each value of this pin."""
    for key in cell.toolchain.apt_repositories:
        before, found, _ = f"{cell.written.toolchain['apt_repositories'][key]['url']}/".partition(f"/${{{name}}}/")
        if found:
            return f"{fill(before, cell.pins)}/"
    return None


def _listing(folder: str, access: Access) -> list[str]:
    """The names that a web server's page for a folder links to."""
    if not (links := re.findall(r'href="([^"#?]+)', access.session.read_text(folder))):
        raise FailedError(f"{folder} lists no files")
    return [unquote(link).rstrip("/").rpartition("/")[2] for link in links]
