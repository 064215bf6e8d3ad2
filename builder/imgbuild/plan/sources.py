"""A locked source as the arguments that fetch it, and as what it contributes to a key."""

from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from imgbuild.digests import digest
from imgbuild.lock.format import FileEntry, GitEntry
from imgbuild.lock.requests import GitWant, IndexWant, UrlWant
from imgbuild.lock.resolution import Resolution
from imgbuild.plan.artefact import PACKAGE_INDEX


@dataclass(frozen=True)
class Fetch:
    arguments: tuple[str, ...]  # of steps/fetch.py
    identity: str  # where it comes from is no part of this: a fork's commit is the same source
    locked: bool
    urls: tuple[str, ...]
    sdist: bool = False


def fetch_of(resolution: Resolution, slot: str) -> Fetch:
    want, entry = resolution.sources[slot], resolution.entries.get(slot)
    if isinstance(want, GitWant):
        return _git(want, entry if isinstance(entry, GitEntry) else None)
    assert isinstance(want, UrlWant | IndexWant)
    file = entry if isinstance(entry, FileEntry) else None
    checks = [f"--sha256={file.sha256}"] if file else []
    if isinstance(want, UrlWant):
        arguments, url = ["url", want.url, *checks], want.url
        unlocked = unquote(urlsplit(url).path.rsplit("/", 1)[-1])
    else:
        url, unlocked = want.index or PACKAGE_INDEX, want.package + want.specifier
        arguments = ["index", want.package, *([f"--index={want.index}"] if want.index else []), *checks]
        if file:
            arguments.append(f"--filename={file.filename}")
        else:
            arguments += [f"--specifier={want.specifier}", *(["--sdist"] if want.sdist else [])]
    sdist = isinstance(want, IndexWant) and bool(want.sdist)
    return Fetch(tuple(arguments), file.sha256 if file else f"unlocked {unlocked}", bool(file), (url,), sdist)


def _git(want: GitWant, entry: GitEntry | None) -> Fetch:
    submodules = (
        ["--all-submodules"] if want.submodules is None else [f"--submodule={path}" for path in want.submodules]
    )
    if entry is None:
        identity = f"unlocked {want.pin} {digest([want.repository, want.submodules])}"
        return Fetch(("git", want.repository, want.pin, *submodules), identity, False, (want.repository,))
    commits = {path: submodule.commit for path, submodule in entry.submodules.items()}
    return Fetch(
        ("git", want.repository, entry.commit, *submodules),
        f"{entry.commit} {digest(commits)}" if commits else entry.commit,
        True,
        (want.repository, *(submodule.repository for submodule in entry.submodules.values())),
    )
