"""The locks that apply to a matrix: finding entries in them, and recording new ones."""

from collections.abc import Callable, Iterator
from pathlib import Path

from imgbuild.digests import digest
from imgbuild.files import DOCKERFILES, cache_dir
from imgbuild.lock.format import Entry, Section, read_lock, write_lock
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.wants import Want
from imgbuild.matrix.cell import Cell

# Given a slot, what is wanted there, and the entry that the locks have for that request.
Settle = Callable[[str, Want, Entry | None], Entry | None]


class Locks:
    """The user's lock over the shipped one. Pins from --set go to a third, in the cache, and leave the user's alone."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._trial_path = cache_dir() / "trial-locks" / f"{digest(str(path.absolute()))}.lock"
        self._own = read_lock(path)
        self._shipped = read_lock(DOCKERFILES / "shipped.lock")

    def look_up(self, cell: Cell, settle: Settle = lambda _slot, _want, found: found) -> Resolution:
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

    def earlier(self, cell: Cell, slot: str) -> Iterator[Entry]:
        """What the slot held before its request changed, the nearest stack's first."""
        name = slot.partition("@")[0]
        for section in self._sections(cell, trials=True):
            yield from (entry for other, entry in section.items() if other.partition("@")[0] == name)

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
        """The cell's own first, then its ancestors', then the rest, so that stacks share what they can."""
        labels = [f"{stack}/{cell.toolchain_name}" for stack in cell.lineage]
        locks = [self._own, *([read_lock(self._trial_path)] if trials else []), self._shipped]
        return [lock[label] for lock in locks for label in dict.fromkeys([*labels, *lock]) if label in lock]


def _still_wanted(section: Section, resolution: Resolution) -> Section:
    """Entries for other archs stay, and so do those whose turn has not come. One request has one answer."""
    latest = {entry.request: entry for entry in resolution.entries.values()}
    wanted = {slot.partition("@")[0] for slot in (*resolution.sources, *resolution.closure_slots())}
    return {
        slot: latest.get(entry.request, entry) for slot, entry in section.items() if slot.partition("@")[0] in wanted
    }
