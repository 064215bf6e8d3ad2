"""The locks that apply to a matrix: finding entries in them, and recording new ones."""

from collections.abc import Callable, Iterator
from pathlib import Path

from imgbuild.digests import digest
from imgbuild.files import DOCKERFILES, cache_dir
from imgbuild.lock.format import ClosureEntry, Entry, Lock, Section, read_lock, write_lock
from imgbuild.lock.requests import TOOLS_SLOT, Want
from imgbuild.lock.resolution import Resolution
from imgbuild.matrix.cell import Cell

# Given a slot, what is wanted there, and the entry that the locks have for that request.
Settle = Callable[[str, Want, Entry | None], Entry | None]


class LockFiles:
    """The user's lock over the shipped one. Pins from --set go to a third, in the cache, and leave the user's alone."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._trial_path = cache_dir() / "trial-locks" / f"{digest(str(path.absolute()))}.lock"
        self._own = read_lock(path)
        self._shipped = read_lock(DOCKERFILES / "shipped.lock")

    def look_up(self, cell: Cell, settle: Settle = lambda _slot, _want, found: found) -> Resolution:
        """Stacks that make the same request share one entry; the cell's own and its ancestors' come first."""
        sections = self._sections(cell, trials=bool(cell.set_pins))
        by_request = {entry.request: entry for section in reversed(sections) for entry in section.values()}
        resolution = Resolution(cell)

        def fill(slot: str, want: Want) -> None:
            if entry := settle(slot, want, by_request.get(want.request)):
                resolution.entries[slot] = entry

        for slot, want in resolution.sources.items():
            fill(slot, want)
        for slot, sources in resolution.closure_slots().items():
            if all(source in resolution.entries for source in sources):
                fill(slot, resolution.closure_want(slot))
        return resolution

    def earlier(self, cell: Cell, slot: str) -> Entry | None:
        """What the slot held before its request changed, in the stack or else in its nearest ancestor."""
        return next((entry for section in self._lineage(cell) for entry in _in_slot(section, slot)), None)

    def is_in_lineage(self, cell: Cell, entry: Entry) -> bool:
        return any(entry in section.values() for section in self._lineage(cell))

    def versions_to_keep(self, resolution: Resolution, slot: str) -> dict[str, str]:
        """The stack's own locked versions. Failing that its nearest ancestor's, but for what the base holds."""
        cell = resolution.cell
        if isinstance(own := self._own.get(cell.label, {}).get(slot), ClosureEntry):
            return own.versions
        # A version that was chosen for another Python may have no wheel for this one. The build tools depend on
        # nothing but Python, so their request tells which one a section was locked for.
        same_python = resolution.closure_want(TOOLS_SLOT).request
        for section in self._lineage(cell):
            if TOOLS_SLOT in section and section[TOOLS_SLOT].request == same_python:
                for entry in _in_slot(section, slot):
                    if isinstance(entry, ClosureEntry):
                        return {name: kept for name, kept in entry.versions.items() if name not in resolution.in_base}
        return {}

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


def _in_slot(section: Section, slot: str) -> Iterator[Entry]:
    """The slot's entry, then those of the same slot for other archs."""
    others = (other for other in section if other.partition("@")[0] == slot.partition("@")[0])
    return (section[other] for other in sorted(others, key=lambda other: other != slot))


def _still_wanted(section: Section, resolution: Resolution) -> Section:
    """Entries for other archs stay, and so do those whose turn has not come. One request has one answer."""
    latest = {entry.request: entry for entry in resolution.entries.values()}
    wanted = {slot.partition("@")[0] for slot in (*resolution.sources, *resolution.closure_slots())}
    return {
        slot: latest.get(entry.request, entry) for slot, entry in section.items() if slot.partition("@")[0] in wanted
    }
