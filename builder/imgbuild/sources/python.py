"""A set of Python packages with all that they require, which the lock pins by version and hash."""

from collections.abc import Collection, Iterable
from typing import Literal

from pydantic import Field

from imgbuild.digests import digest
from imgbuild.matrix import values as v
from imgbuild.matrix.git_requirements import git_requirement
from imgbuild.matrix.requirements import name_of, parsed
from imgbuild.sources.base import (
    Access,
    Commit,
    DefaultHost,
    Host,
    LockEntry,
    LockModel,
    Metadata,
    Request,
    Sha256,
    VersionText,
)

UNKNOWN_VERSION = "0"  # of a repository that states its version only when it is built


class Package(LockModel):
    version: VersionText
    sha256: tuple[Sha256, ...]


class OwnBuild(LockModel):
    """How to build a package that cannot just be installed: from its repository, or else from its sdist."""

    repository: v.Url | None = None
    ref: v.Pin | None = None
    commit: Commit | None = None
    folder: v.SourcePath = "."
    with_torch: bool = False
    switches: tuple[v.Variable, ...] = ()  # the variables of its setup.py that make it compile


class PackagesEntry(LockEntry):
    kind: Literal["python"]
    packages: dict[v.Distribution, Package]
    own_builds: dict[v.Distribution, OwnBuild] = {}  # of those packages
    # A digest of each extra of a provided package that it has used, by NAME[EXTRA].
    extras: dict[str, str] | None = None

    @property
    def is_of_first_release(self) -> bool:
        return self.extras is None

    @property
    def versions(self) -> dict[str, str]:
        return {name: package.version for name, package in self.packages.items()}

    def without(self, names: Collection[str]) -> "PackagesEntry":
        rest = {name: package for name, package in self.packages.items() if name not in names}
        builds = {name: build for name, build in self.own_builds.items() if name in rest}
        return self.model_copy(update={"packages": rest, "own_builds": builds})


class PythonPackages(Request):
    lock_name = "ClosureWant"

    python: str
    requirements: tuple[str, ...]
    provided: dict[str, Metadata] = {}  # installed from elsewhere; only their requirements are resolved
    in_base: dict[str, str] = {}  # kept at these versions unless something needs another
    no_deps: tuple[str, ...] = ()  # from the index, but without their requirements
    overrides: dict[str, str] = {}
    leave_out: tuple[str, ...] = ()
    indexes: dict[str, str] = {}
    cutoff: str | None = None
    # Every extra of the provided packages, should a package from the index ask for one. Those that the stack is known
    # to need are among their requirements, and editing any other must not unlock it.
    extras_on_offer: dict[str, dict[str, tuple[str, ...]]] = Field({}, exclude=True)
    takes_own_builds: bool = Field(False, exclude=True)  # only the image's packages do

    @property
    def constraints(self) -> list[str]:
        """Those of the provided packages, except where the stack has chosen a version itself."""
        chosen = {
            *self.overrides,
            *self.provided,
            *(name_of(text) for text in self.requirements if parsed(text).specifier),
        }
        stated = {text for found in self.provided.values() for text in found.constraints}
        return sorted(text for text in stated if name_of(text) not in chosen and not parsed(text).url)

    def is_answered_by(self, entry: LockEntry) -> bool:
        used = (entry.extras if isinstance(entry, PackagesEntry) else None) or {}
        return used == self.digests_of(used)

    def digests_of(self, extras: Iterable[str]) -> dict[str, str]:
        offered = {f"{name}[{extra}]": one for name, own in self.extras_on_offer.items() for extra, one in own.items()}
        return {extra: digest(offered.get(extra))[:16] for extra in extras}

    def resolve(self, access: Access, *, place: str, keep: LockEntry | None = None) -> PackagesEntry:
        from imgbuild.sources.closure import resolve_closure

        kept = keep if isinstance(keep, PackagesEntry) else None
        entry = resolve_closure(self, access, place=place, keep=kept)
        for name, before in (kept.versions if kept else {}).items():
            if entry.versions.get(name, before) != before:
                access.note(f"{name} {before} no longer fits, and becomes {entry.versions[name]}")
        return entry

    def hosts(self, locked: LockEntry | None = None) -> tuple[Host, ...]:
        repositories = () if locked else filter(None, map(git_requirement, self.requirements))
        return (DefaultHost.PACKAGE_INDEX, *self.indexes.values(), *(one.repository for one in repositories))
