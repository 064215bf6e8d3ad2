"""A set of Python packages as the files that install it."""

from collections.abc import Iterable
from dataclasses import dataclass

from imgbuild.digests import digest
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import Slot
from imgbuild.matrix.git_requirements import git_requirement
from imgbuild.matrix.requirements import name_of
from imgbuild.sources.base import Host


@dataclass(frozen=True)
class Packages:
    files: dict[str, str]  # for steps/install.py, in one folder
    identity: str
    locked: bool
    hosts: tuple[Host, ...]

    def under(self, folder: str) -> dict[str, str]:
        return {f"{folder}/{name}": text for name, text in self.files.items()}


def packages_of(resolution: Resolution, slot: Slot) -> Packages:
    request, closure = resolution.packages_request(slot), resolution.packages(slot)
    if closure:
        packages = sorted(closure.packages.items())
        entries, files = [(name, hashed_requirement(name, one.version, one.sha256)) for name, one in packages], {}
        identity = digest({name: package.as_json() for name, package in closure.packages.items()})
    else:
        stated = sorted(
            {*request.requirements, *(text for found in request.provided.values() for text in found.requires)}
        )
        entries = [(name_of(text), _for_uv(text)) for text in stated]
        files = {
            "unlocked-overrides.txt": _lines([name + limit for name, limit in request.overrides.items()]),
            "unlocked-excludes.txt": _lines(sorted({*request.leave_out, *request.provided})),
            "unlocked-no-deps.txt": _lines([text for name, text in entries if name in request.no_deps]),
            "unlocked-constraints.txt": _lines(request.constraints),
            "unlocked-cutoff.txt": request.cutoff or "",
        }
        entries = [(name, text) for name, text in entries if name not in request.no_deps]
        identity = f"unlocked {digest([entries, files])}"
    files["requirements.txt"] = _lines([text for name, text in entries if name not in request.indexes])
    for name, text in entries:
        if name in request.indexes:
            files[f"private-{name}.txt"] = _lines([f"--index-url {request.indexes[name]}", text])
    return Packages(files, identity, bool(closure), request.hosts(closure))


def _for_uv(requirement: str) -> str:
    """Without a repository's name, which may be a wrong guess."""
    found = git_requirement(requirement)
    return requirement.partition(" @ ")[2] if found and not found.extras else requirement


def hashed_requirement(name: str, version: str, checksums: Iterable[str]) -> str:
    return f"{name}=={version}" + "".join(f" \\\n    --hash=sha256:{sha256}" for sha256 in checksums)


def _lines(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
