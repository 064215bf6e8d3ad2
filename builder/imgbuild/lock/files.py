"""The locks that apply to a matrix: finding entries in them, and recording new ones."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from imgbuild.digests import digest
from imgbuild.files import DOCKERFILES, cache_dir
from imgbuild.lock.file import LockFile
from imgbuild.lock.format import Section
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import TOOLS_SLOT, Slot
from imgbuild.matrix.cell import Cell
from imgbuild.sources.base import LockEntry, Request
from imgbuild.sources.file import FileEntry
from imgbuild.sources.python import PackagesEntry

# Chooses a slot's entry. It is given the slot, its request, and the entry that the locks have for that request.
Settle = Callable[[Slot, Request, LockEntry | None], LockEntry | None]


class LockFiles:
    """Looks in the user's lock, then in a bundle's and the shipped one. Pins from --set are recorded in the cache."""

    def __init__(self, path: Path, bundled: Collection[Path] = ()) -> None:
        self._own = LockFile(path)
        self._bundled = [LockFile(one) for one in bundled]
        self._shipped = LockFile(DOCKERFILES / "shipped.lock")

    @cached_property
    def _trial(self) -> LockFile:
        return self._in_cache("trial-locks")

    @cached_property
    def _downloads(self) -> LockFile:
        """The checksums that a failed transaction had found, since a large file takes long to download again."""
        return self._in_cache("unfinished-locks")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Starts from what the files hold now. All that is recorded in it is written at its end, or nothing is."""
        self._own.read()
        self._trial.read()
        try:
            yield
            self._own.write()
            self._trial.write()
        except BaseException:
            with suppress(OSError):
                self._downloads.write()
            self._own, self._trial = LockFile(self._own.path), LockFile(self._trial.path)
            raise
        self._downloads.path.unlink(missing_ok=True)
        self._downloads.read()

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """As a transaction, except that nothing is written."""
        try:
            yield
        finally:
            self._own, self._trial = LockFile(self._own.path), LockFile(self._trial.path)

    def look_up(self, cell: Cell, settle: Settle = lambda _slot, _request, found: found) -> Resolution:
        """Stacks that make the same request share one entry; the cell's own and its ancestors' come first."""
        usual = {name: self.look_up(other).best_known_version(name) for name, other in cell.replaced.items()}
        resolution = Resolution(cell, usual_versions={name: version for name, version in usual.items() if version})
        self._fill(resolution, settle)
        if extended := resolution.with_own_builds():
            self._fill(extended, settle)
        return extended or resolution

    def _fill(self, resolution: Resolution, settle: Settle) -> None:
        cell = resolution.cell

        def fill(slot: Slot, request: Request, *, is_outdated: bool = False) -> None:
            if slot in resolution.entries and resolution.entries[slot].request == request.digest:
                return
            resolution.entries.pop(slot, None)
            found = None if is_outdated else self._find(cell, slot, request.digest)
            if entry := settle(slot, request, found if found and request.is_answered_by(found) else None):
                resolution.entries[slot] = entry

        for slot, source in resolution.sources.items():
            fill(slot, source)
        resolution.settle_versions()
        # Each round reads more extras or drops the entries that lack them, and an extra may ask for another's.
        while unread := [Slot(name) for name in resolution.needs.unread_extras]:
            del resolution.needs
            for slot in unread:
                del resolution.entries[slot]
                fill(slot, resolution.sources[slot], is_outdated=True)
        for slot, sources in resolution.package_slots().items():
            if all(source in resolution.entries for source in sources):
                fill(slot, resolution.packages_request(slot))

    def is_new(self, cell: Cell) -> bool:
        """Whether the user has locked nothing that the cell could use."""
        return not (self._own.sections or self._bundled or cell.set_pins)

    def has_section(self, label: str) -> bool:
        return label in self._own.sections

    def earlier(self, cell: Cell, slot: Slot) -> LockEntry | None:
        """What the slot held before its request changed, in the stack or else in its nearest ancestor."""
        return next((entry for section in self._lineage(cell) for entry in _in_slot(section, slot)), None)

    def is_in_lineage(self, cell: Cell, entry: LockEntry) -> bool:
        return any(entry in section.values() for section in self._lineage(cell))

    def packages_to_keep(self, resolution: Resolution, slot: Slot) -> PackagesEntry | None:
        """The stack's own locked packages. If it has none, its nearest ancestor's, less those that the base holds."""
        cell = resolution.cell
        if isinstance(own := self._own.sections.get(cell.label, {}).get(resolution.stored_slot(slot)), PackagesEntry):
            return own
        # A version that was chosen for another Python may have no wheel for this one. The build tools depend on
        # nothing but Python, so their request tells which one a section was locked for.
        same_python = resolution.packages_request(TOOLS_SLOT).digest
        for section in self._lineage(cell):
            if TOOLS_SLOT in section and section[TOOLS_SLOT].request == same_python:
                for entry in _in_slot(section, slot):
                    if isinstance(entry, PackagesEntry):
                        return entry.without(resolution.in_base)
        return None

    def downloaded(self, request: Request) -> LockEntry | None:
        return self._downloads.find(request.digest, ())

    def note_download(self, slot: Slot, entry: LockEntry) -> None:
        if isinstance(entry, FileEntry):
            self._downloads.change(entry.request, {slot: entry})

    def record(self, resolution: Resolution, resolved: Collection[Slot] = ()) -> None:
        """Within a transaction. `resolved` are the slots whose entries no lock had."""
        cell = resolution.cell
        lock = self._trial if cell.set_pins else self._own
        section = _still_wanted(lock.sections.get(cell.label, {}), resolution) | resolution.section
        lock.change(cell.label, section, [resolution.stored_slot(slot) for slot in resolved])

    def _find(self, cell: Cell, slot: Slot, request: str) -> LockEntry | None:
        locks = [self._own, *self._bundled, self._shipped]
        if cell.set_pins:
            # A branch given with --set means its latest state, even where the matrix has locked the same branch.
            locks.insert(0 if slot.pin in cell.set_pins else 1, self._trial)
        return next(filter(None, (lock.find(request, cell.lineage_labels) for lock in locks)), None)

    def _lineage(self, cell: Cell) -> list[Section]:
        """The sections of the stack and of those that it extends, on its toolchain."""
        locks = (self._own.sections, self._trial.sections, self._shipped.sections)
        return [lock[label] for lock in locks for label in cell.lineage_labels if label in lock]

    def _in_cache(self, folder: str) -> LockFile:
        return LockFile(cache_dir() / folder / f"{digest(str(self._own.path.absolute()))}.lock")


def _in_slot(section: Section, slot: Slot) -> Iterator[LockEntry]:
    """The slot's entry, then those of the same slot for other archs."""
    others = (other for other in section if other.for_archs() == slot.for_archs())
    return (section[other] for other in sorted(others, key=lambda other: other != slot))


def _still_wanted(section: Section, resolution: Resolution) -> Section:
    """The entries whose slots the cell still has, and all that other archs have for a pin that it still has.

    One whose request was resolved again just now takes the new answer, so that equal requests never disagree.
    """
    latest = {entry.request: entry for entry in resolution.entries.values()}
    wanted = {slot.for_archs() for slot in (*resolution.sources, *resolution.package_slots())}

    def is_wanted(slot: Slot) -> bool:
        is_for_other_archs = not set(slot.archs) <= set(resolution.cell.archs)
        return slot.for_archs() in wanted or (is_for_other_archs and slot.pin in resolution.cell.pins)

    return {slot: latest.get(entry.request, entry) for slot, entry in section.items() if is_wanted(slot)}
