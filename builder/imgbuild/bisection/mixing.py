"""What differs between two sides, and the cell with only some of those changes."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from imgbuild.bisection.sides import Side
from imgbuild.errors import FailedError, UsageError
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import BASE_SLOT, IMAGE_SLOT, TOOLS_SLOT, Slot
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.requirements import name_of, parsed
from imgbuild.matrix.selection import Choice
from imgbuild.reports.bisection import Suspect
from imgbuild.sources.base import Access, LockEntry, Request
from imgbuild.sources.file import FileEntry
from imgbuild.sources.git import GitEntry, GitSource
from imgbuild.sources.image import ImageEntry
from imgbuild.sources.python import PackagesEntry, PythonPackages
from imgbuild.workspace import Workspace

TOOLCHAIN = "toolchain"

_OF_THE_TOOLCHAIN = (BASE_SLOT.owner, TOOLCHAIN, TOOLS_SLOT.owner)


@dataclass(frozen=True)
class Mix:
    """The good side with these changes, and perhaps with one component at a commit between the two."""

    applied: frozenset[Suspect] = frozenset()
    commits: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Mixer:
    """The recipes are those of today's matrix, and all that is locked comes from the sides."""

    workspace: Workspace
    choice: Choice
    good: Side
    bad: Side

    @cached_property
    def suspects(self) -> list[Suspect]:
        """The toolchain, then the components, then the packages, which are the cheapest to try."""
        old, new = self.good.entries, self.bad.entries
        moved = [slot for slot in new if slot in old and _content(old[slot]) != _content(new[slot])]
        owners = sorted({_owner(slot) for slot in moved if not _holds_packages(slot)} - {TOOLCHAIN})
        found = [
            Suspect("component", name, *(version_of_entry(one.get(Slot(name))) for one in (old, new)))
            for name in owners
        ]
        if self.good.toolchain != self.bad.toolchain or TOOLCHAIN in map(_owner, moved):
            found.insert(0, Suspect("toolchain", TOOLCHAIN, *self._toolchain_versions(moved)))
        packages = (one for slot in moved if _holds_packages(slot) for one in self._moved_packages(slot))
        return [*found, *(one for one in packages if one.of or one.name not in owners)]

    def resolve(self, mix: Mix) -> Resolution:
        cell = self._cell(mix)
        is_end = not mix.commits and len(mix.applied) in (0, len(self.suspects))
        settled: set[Slot] = set()

        def settle(slot: Slot, request: Request, _locked: LockEntry | None) -> LockEntry:
            slot, access = slot.for_archs(), self.workspace.access
            entry = self._entry(slot, mix)
            if isinstance(request, PythonPackages) and _holds_packages(slot) and not (is_end and entry):
                entry = self._packages(slot, request, mix)
            elif isinstance(entry, GitEntry) and slot == Slot(slot.owner) and slot.owner in mix.commits:
                entry = request.resolve(
                    access, place=slot.owner, keep=_kept_at(entry, request, mix.commits[slot.owner])
                )
            elif entry is None or slot in settled:  # one is asked for again if it lacks the extras that are needed
                entry = request.resolve(access, place=str(slot), keep=entry)
            settled.add(slot)
            return entry.model_copy(update={"request": request.digest})

        return self.workspace.locks.look_up(cell, settle)

    def brought_by(self, applied: Collection[Suspect]) -> list[Suspect]:
        """The other packages that have to move with these changes."""
        with suppress(FailedError, UsageError):
            entries = {slot.for_archs(): one for slot, one in self.resolve(Mix(frozenset(applied))).entries.items()}
            packages = (one for one in self.suspects if one.kind == "package" and one.new and one not in applied)
            return [one for one in packages if _versions(entries.get(_slot_of(one))).get(one.name) == one.new]
        return []

    def has_other_changes(self, component: str) -> bool:
        """Whether an input or a cherry-pick of it differs."""
        own = (slot for slot in self.bad.entries if slot.owner == component and slot.role and not _holds_packages(slot))
        return any(_content(self.good.entries.get(slot)) != _content(self.bad.entries[slot]) for slot in own)

    def _side_of(self, owner: str, mix: Mix) -> tuple[Side, Side]:
        """The side that it comes from, and then the other."""
        is_new = owner in mix.commits or any(one.name == owner and one.kind != "package" for one in mix.applied)
        return (self.bad, self.good) if is_new or len(mix.applied) == len(self.suspects) else (self.good, self.bad)

    def _entry(self, slot: Slot, mix: Mix) -> LockEntry | None:
        own, other = self._side_of(_owner(slot), mix)
        return own.entries.get(slot) or other.entries.get(slot)

    def _cell(self, mix: Mix) -> Cell:
        """With the pins that its entries were locked for, where the matrix has moved on."""
        choice = replace(self.choice, toolchain=self._side_of(TOOLCHAIN, mix)[0].toolchain)
        today = Resolution(self.workspace.cell(choice))
        of_toolchain = self._side_of(TOOLCHAIN, mix)[0].pins
        pins = {name: of_toolchain[name] for name in ("rocm", "python") if name in of_toolchain}
        for slot, source in today.sources.items():
            entry = self._entry(slot.for_archs(), mix)
            if entry and entry.request != source.digest and slot.pin in today.cell.pins and slot.role in ("", slot.pin):
                recorded = self._side_of(_owner(slot), mix)[0].pins.get(slot.pin)
                pins[slot.pin] = _pin(entry, source, today.cell.pins[slot.pin], recorded)
        changed = {name: pin for name, pin in pins.items() if pin != today.cell.pins[name]}
        return self.workspace.cell(replace(choice, pins=changed)) if changed else today.cell

    def _packages(self, slot: Slot, request: PythonPackages, mix: Mix) -> PackagesEntry:
        """The resolver keeps these versions where they fit, and moves or adds what a change cannot do without."""
        sides = [one for side in (self.bad, self.good) if isinstance(one := side.entries.get(slot), PackagesEntry)]
        moved = [one for one in self.suspects if one.kind == "package" and _slot_of(one) == slot]
        wanted = {one.name: one.new if one in mix.applied else one.old for one in moved}
        versions = {name: one for name, one in (dict(sides[-1].versions if sides else {}) | wanted).items() if one}
        for entry in sides:
            if (entry.request, entry.versions) == (request.digest, versions):
                return entry
        builds = {name: one for entry in sides for name, one in entry.own_builds.items()}
        dropped = [one.name for one in moved if one.new is None]
        while True:
            offered = [(name, one) for entry in sides for name, one in entry.packages.items()]
            packages = dict(offered) | {name: one for name, one in offered if one.version == wanted.get(name)}
            keep = PackagesEntry(kind="python", request="", packages=packages, own_builds=builds)
            found = _loosened(request, wanted, dropped).resolve(self._quiet_access, place=str(slot), keep=keep)
            # One that cannot stay goes to the bad side's version, and not to the index's newest.
            strays = {
                one.name: one.new
                for one in moved
                if wanted[one.name] != one.new and found.versions.get(one.name, one.old) not in (one.old, one.new)
            }
            if not strays:
                return found
            wanted |= strays

    @cached_property
    def _quiet_access(self) -> Access:
        return replace(self.workspace.access, note=lambda _: None)

    def _moved_packages(self, slot: Slot) -> Iterator[Suspect]:
        old, new = (_versions(side.entries[slot]) for side in (self.good, self.bad))
        for name in sorted({name for name, _ in old.items() ^ new.items()}):
            yield Suspect("package", name, old.get(name), new.get(name), None if slot == IMAGE_SLOT else slot.owner)

    def _toolchain_versions(self, moved: Collection[Slot]) -> list[str]:
        slots = [slot for slot in moved if _owner(slot) == TOOLCHAIN]
        return [
            ", ".join(
                [
                    side.toolchain,
                    *(f"{slot.pin} {version_of_entry(side.entries[slot]) or 'packages'}" for slot in slots),
                ]
            )
            for side in (self.good, self.bad)
        ]


def _loosened(request: PythonPackages, wanted: Mapping[str, str | None], dropped: Collection[str]) -> PythonPackages:
    """Without what today's matrix says of the packages that differ, since it may be what has moved them."""
    requirements = [
        text if name_of(text) not in wanted or parsed(text).url else _without_limits(text)
        for text in request.requirements
        if wanted.get(name_of(text), "any")
    ]
    overrides = {name: f"=={wanted[name]}" if wanted.get(name) else one for name, one in request.overrides.items()}
    # Only the earlier matrix may have asked for a package that the bad side lacks.
    present = [name for name in dropped if wanted[name] and name not in request.provided]
    return request.model_copy(update={"requirements": (*requirements, *present), "overrides": overrides})


def _without_limits(text: str) -> str:
    requirement = Requirement(text)
    requirement.specifier = SpecifierSet()
    return str(requirement)


def _kept_at(entry: GitEntry, request: Request, commit: str) -> GitEntry:
    assert isinstance(request, GitSource)
    return entry.model_copy(update={"repository": request.repository, "pin": request.pin, "commit": commit})


def _pin(entry: LockEntry, source: Request, today: str, recorded: str | None) -> str:
    match entry:
        case GitEntry():
            is_fork = isinstance(source, GitSource) and source.repository != entry.repository
            return f"{entry.repository}@{entry.pin}" if is_fork else entry.pin
        case ImageEntry():
            return entry.pin
        case FileEntry() if not recorded:
            return entry.filename if today.endswith(".whl") else (entry.metadata and entry.metadata.version) or today
    return recorded or today


def _owner(slot: Slot) -> str:
    return TOOLCHAIN if slot.owner in _OF_THE_TOOLCHAIN else slot.owner


def _holds_packages(slot: Slot) -> bool:
    """The build tools' packages count as part of the toolchain."""
    return slot == IMAGE_SLOT or slot.role == "build-requirements"


def _slot_of(package: Suspect) -> Slot:
    return Slot(package.of, "build-requirements") if package.of else IMAGE_SLOT


def _content(entry: LockEntry | None) -> object:
    """Without how it was asked for."""
    return _versions(entry), getattr(entry, "sha256", None) or version_of_entry(entry)


def _versions(entry: LockEntry | None) -> dict[str, str]:
    return entry.versions if isinstance(entry, PackagesEntry) else {}


def version_of_entry(entry: LockEntry | None) -> str | None:
    match entry:
        case GitEntry():
            return entry.commit
        case ImageEntry():
            return f"{entry.pin.partition('@')[0]}@{entry.digest}"
        case FileEntry():
            return (entry.metadata and entry.metadata.version) or entry.filename
    return None
