"""Resolves what is not locked yet, and what the user wants updated."""

from collections.abc import Collection
from dataclasses import dataclass

from imgbuild.lock.files import LockFiles
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import TOOLS_SLOT, Slot
from imgbuild.matrix.cell import Cell
from imgbuild.sources.base import Access, Host, LockEntry, Request
from imgbuild.sources.python import PackagesEntry, PythonPackages

EVERYTHING = "*"


@dataclass
class Locker:
    cell: Cell
    locks: LockFiles
    access: Access
    update: Collection[str] = ()  # pins, packages, or EVERYTHING

    def lock(self) -> Resolution:
        """Within a transaction of the locks."""
        progress, resolved = Resolution(self.cell), []

        def settle(slot: Slot, request: Request, found: LockEntry | None) -> LockEntry:
            if found is None or not self._serves(slot, request, found):
                self.access.note(f"locking {slot}")
                found = self._resolve(slot, request, progress)
                resolved.append(slot)
            progress.entries[slot] = found
            return found

        resolution = self.locks.look_up(self.cell, settle)
        self.locks.record(resolution, resolved)
        return resolution

    def hosts(self) -> set[Host]:
        """The hosts of the requests that are known to need resolving."""
        hosts: set[Host] = set()

        def settle(slot: Slot, request: Request, found: LockEntry | None) -> LockEntry | None:
            if found is None or not self._serves(slot, request, found):
                hosts.update(request.hosts())
            return found

        self.locks.look_up(self.cell, settle)
        return hosts

    def _serves(self, slot: Slot, request: Request, found: LockEntry) -> bool:
        """Whether a locked entry can be reused. Python packages are taken only from this stack or its ancestors."""
        is_shared = not isinstance(found, PackagesEntry) or slot == TOOLS_SLOT
        is_usable = is_shared or self.locks.is_in_lineage(self.cell, found)
        return is_usable and not self._is_updated(slot, request, found)

    def _is_updated(self, slot: Slot, request: Request, found: LockEntry) -> bool:
        if EVERYTHING in self.update:
            return True
        if isinstance(found, PackagesEntry):
            return bool(found.packages.keys() & self._updated_packages())
        is_set = slot in map(Slot, self.cell.set_pins)
        return slot.pin in self.update or (is_set and request.can_move)

    def _updated_packages(self) -> set[str]:
        return {self.cell.distribution(name) if name in self.cell.everything else name for name in self.update}

    def _resolve(self, slot: Slot, request: Request, progress: Resolution) -> LockEntry:
        if isinstance(request, PythonPackages):
            locked = None if EVERYTHING in self.update else self.locks.packages_to_keep(progress, slot)
            keep = locked and locked.without(self._updated_packages())
            return request.resolve(self.access, place=f"{self.cell.name}: {slot}", keep=keep)
        if (known := self.locks.downloaded(request)) and not self._is_updated(slot, request, known):
            return known
        earlier = progress.entries.get(slot) or self.locks.earlier(self.cell, progress.stored_slot(slot))
        stays = earlier and not self._is_updated(slot, request, earlier)
        place = self.cell.places.get(slot.pin, f"stack {self.cell.name}")
        entry = request.resolve(self.access, place=place, keep=earlier if stays else None)
        self.locks.note_download(slot, entry)
        return entry
