"""The locks that apply to a matrix: finding entries in them, and recording new ones."""

from collections.abc import Callable, Iterator
from pathlib import Path

from imgbuild.digests import digest
from imgbuild.files import DOCKERFILES, cache_dir
from imgbuild.lock.format import Lock, Section, read_lock, write_lock
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import TOOLS_SLOT, Slot
from imgbuild.matrix.cell import Cell
from imgbuild.sources.base import LockEntry, Request
from imgbuild.sources.python import PackagesEntry

# Chooses a slot's entry. It is given the slot, its request, and the entry that the locks have for that request.
Settle = Callable[[Slot, Request, LockEntry | None], LockEntry | None]


class LockFiles:
    """Looks in the user's lock, then in the shipped one. Pins from --set are recorded in a third, in the cache."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._trial_path = cache_dir() / "trial-locks" / f"{digest(str(path.absolute()))}.lock"
        self._own = read_lock(path)
        self._shipped = read_lock(DOCKERFILES / "shipped.lock")

    def look_up(self, cell: Cell, settle: Settle = lambda _slot, _request, found: found) -> Resolution:
        """Stacks that make the same request share one entry; the cell's own and its ancestors' come first."""
        sections = self._sections(cell, trials=bool(cell.set_pins))
        by_request = {entry.request: entry for section in reversed(sections) for entry in section.values()}
        resolution = Resolution(cell)

        def fill(slot: Slot, request: Request) -> None:
            if entry := settle(slot, request, by_request.get(request.digest)):
                resolution.entries[slot] = entry

        for slot, source in resolution.sources.items():
            fill(slot, source)
        for slot, sources in resolution.package_slots().items():
            if all(source in resolution.entries for source in sources):
                fill(slot, resolution.packages_request(slot))
        return resolution

    def is_new(self, cell: Cell) -> bool:
        """Whether the user has locked nothing that the cell could use."""
        return not (self._own or cell.set_pins)

    def earlier(self, cell: Cell, slot: Slot) -> LockEntry | None:
        """What the slot held before its request changed, in the stack or else in its nearest ancestor."""
        return next((entry for section in self._lineage(cell) for entry in _in_slot(section, slot)), None)

    def is_in_lineage(self, cell: Cell, entry: LockEntry) -> bool:
        return any(entry in section.values() for section in self._lineage(cell))

    def packages_to_keep(self, resolution: Resolution, slot: Slot) -> PackagesEntry | None:
        """The stack's own locked packages. If it has none, its nearest ancestor's, less those that the base holds."""
        cell = resolution.cell
        if isinstance(own := self._own.get(cell.label, {}).get(slot), PackagesEntry):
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

    def record(self, resolution: Resolution) -> None:
        from filelock import FileLock

        cell = resolution.cell
        path = self._trial_path if cell.set_pins else self.path
        self._trial_path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._trial_path.with_suffix(".flock")):
            lock = read_lock(path)
            section = _still_wanted(lock.get(cell.label, {}), resolution) | resolution.entries
            if lock.get(cell.label) != section:
                write_lock(path, lock | {cell.label: section})
        self._own = read_lock(self.path)

    def _sections(self, cell: Cell, *, trials: bool) -> list[Section]:
        """The cell's own first, then its ancestors', then the rest."""
        locks, labels = self._locks(trials=trials), cell.lineage_labels
        return [lock[label] for lock in locks for label in dict.fromkeys([*labels, *lock]) if label in lock]

    def _lineage(self, cell: Cell) -> list[Section]:
        """The sections of the stack and of those that it extends, on its toolchain."""
        return [lock[label] for lock in self._locks(trials=True) for label in cell.lineage_labels if label in lock]

    def _locks(self, *, trials: bool) -> list[Lock]:
        return [self._own, *([read_lock(self._trial_path)] if trials else []), self._shipped]


def _in_slot(section: Section, slot: Slot) -> Iterator[LockEntry]:
    """The slot's entry, then those of the same slot for other archs."""
    others = (other for other in section if other.for_archs() == slot.for_archs())
    return (section[other] for other in sorted(others, key=lambda other: other != slot))


def _still_wanted(section: Section, resolution: Resolution) -> Section:
    """The entries whose slots the cell still has, even if for other archs or not resolved yet.

    One whose request was resolved again just now takes the new answer, so that equal requests never disagree.
    """
    latest = {entry.request: entry for entry in resolution.entries.values()}
    wanted = {slot.for_archs() for slot in (*resolution.sources, *resolution.package_slots())}
    return {slot: latest.get(entry.request, entry) for slot, entry in section.items() if slot.for_archs() in wanted}
