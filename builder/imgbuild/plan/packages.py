"""A set of Python packages as the files that install it."""

from dataclasses import dataclass

from imgbuild.digests import digest
from imgbuild.lock.resolution import Resolution, name_of
from imgbuild.plan.artefact import PACKAGE_INDEX


@dataclass(frozen=True)
class Packages:
    files: dict[str, str]  # for steps/install.py, in one folder
    identity: str
    locked: bool
    urls: tuple[str, ...]

    def under(self, folder: str) -> dict[str, str]:
        return {f"{folder}/{name}": text for name, text in self.files.items()}


def packages_of(resolution: Resolution, slot: str) -> Packages:
    want, closure = resolution.closure_want(slot), resolution.closure(slot)
    if closure:
        lines = {
            name: f"{name}=={package.version}" + "".join(f" \\\n    --hash=sha256:{sha}" for sha in package.sha256)
            for name, package in sorted(closure.packages.items())
        }
        entries, files = list(lines.items()), {}
        identity = digest({name: package.as_json() for name, package in closure.packages.items()})
    else:
        stated = sorted({*want.requirements, *(text for found in want.provided.values() for text in found.requires)})
        entries = [(name_of(text), text) for text in stated]
        files = {
            "unlocked-overrides.txt": _lines([name + limit for name, limit in want.overrides.items()]),
            "unlocked-excludes.txt": _lines(sorted({*want.leave_out, *want.provided})),
            "unlocked-no-deps.txt": _lines([text for name, text in entries if name in want.no_deps]),
            "unlocked-cutoff.txt": want.cutoff or "",
        }
        entries = [(name, text) for name, text in entries if name not in want.no_deps]
        identity = f"unlocked {digest([entries, files])}"
    files["requirements.txt"] = _lines([text for name, text in entries if name not in want.indexes])
    for name, text in entries:
        if name in want.indexes:
            files[f"private-{name}.txt"] = _lines([f"--index-url {want.indexes[name]}", text])
    return Packages(files, identity, bool(closure), (PACKAGE_INDEX, *want.indexes.values()))


def _lines(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
