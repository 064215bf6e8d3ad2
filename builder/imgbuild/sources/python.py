"""A set of Python packages with all that they require, which the lock pins by version and hash."""

from collections.abc import Collection
from typing import Literal

from pydantic import Field

from imgbuild.matrix import values as v
from imgbuild.sources.base import (
    Access,
    DefaultHost,
    Host,
    LockEntry,
    LockModel,
    Metadata,
    Request,
    Sha256,
    VersionText,
)
from imgbuild.sources.requirements import name_of, parsed


class Package(LockModel):
    version: VersionText
    sha256: tuple[Sha256, ...]


class PackagesEntry(LockEntry):
    kind: Literal["python"]
    packages: dict[v.Distribution, Package]

    @property
    def versions(self) -> dict[str, str]:
        return {name: package.version for name, package in self.packages.items()}

    def without(self, names: Collection[str]) -> "PackagesEntry":
        rest = {name: package for name, package in self.packages.items() if name not in names}
        return self.model_copy(update={"packages": rest})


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

    @property
    def constraints(self) -> list[str]:
        """An override settles a conflict with a constraint too."""
        stated = {text for found in self.provided.values() for text in found.constraints}
        return sorted(text for text in stated if name_of(text) not in self.overrides and not parsed(text).url)

    def resolve(self, access: Access, *, place: str, keep: LockEntry | None = None) -> PackagesEntry:
        from imgbuild.sources.closure import resolve_closure

        kept = keep.versions if isinstance(keep, PackagesEntry) else {}
        packages = resolve_closure(self, access, place=place, keep=kept)
        for name, package in packages.items():
            if kept.get(name, package.version) != package.version:
                access.note(f"{name} {kept[name]} no longer fits, and becomes {package.version}")
        return PackagesEntry(kind="python", request=self.digest, packages=packages)

    def hosts(self, locked: LockEntry | None = None) -> tuple[Host, ...]:
        return (DefaultHost.PACKAGE_INDEX, *self.indexes.values())
