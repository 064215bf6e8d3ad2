"""Resolves what is not locked yet, and what the user wants updated."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from imgbuild.lock.closure import resolve_closure
from imgbuild.lock.downloads import resolve_file
from imgbuild.lock.files import LockFiles
from imgbuild.lock.format import ClosureEntry, Entry, GitEntry
from imgbuild.lock.git import resolve_git
from imgbuild.lock.images import resolve_image
from imgbuild.lock.requests import TOOLS_SLOT, ClosureWant, GitWant, ImageWant, Want
from imgbuild.lock.resolution import Resolution
from imgbuild.matrix.cell import Cell
from imgbuild.network.site import Site

EVERYTHING = "*"


@dataclass
class Locker:
    cell: Cell
    locks: LockFiles
    site: Site
    report: Callable[[str], None]
    update: Collection[str] = ()  # pins, packages, or EVERYTHING

    def lock(self) -> Resolution:
        """Also records it. What was resolved before a failure is recorded too: downloads are large."""
        progress = Resolution(self.cell)

        def settle(slot: str, want: Want, found: Entry | None) -> Entry:
            if found is None or not self._serves(slot, want, found):
                self.report(f"locking {slot}")
                found = self._resolve(slot, want, progress)
            progress.entries[slot] = found
            return found

        try:
            return self.locks.look_up(self.cell, settle)
        finally:
            if progress.entries:
                self.locks.record(progress)

    def pending(self) -> list[Want]:
        """What `lock` would resolve first."""
        wants = []

        def settle(slot: str, want: Want, found: Entry | None) -> Entry | None:
            if found is None or not self._serves(slot, want, found):
                wants.append(want)
            return found

        self.locks.look_up(self.cell, settle)
        return wants

    def _serves(self, slot: str, want: Want, found: Entry) -> bool:
        """Any stack's source or build tools will do, but an unrelated stack has no say in Python packages."""
        is_shared = not isinstance(found, ClosureEntry) or slot == TOOLS_SLOT
        return (is_shared or self.locks.is_in_lineage(self.cell, found)) and not self._is_updated(slot, want, found)

    def _is_updated(self, slot: str, want: Want, found: Entry) -> bool:
        if EVERYTHING in self.update:
            return True
        if isinstance(found, ClosureEntry):
            return bool(found.packages.keys() & self._updated_packages())
        pin = _pin_of(slot)
        # A branch or pull request on the command line means its head now.
        moves = isinstance(want, GitWant) and not re.fullmatch(r"[0-9a-f]{7,40}", want.pin)
        return pin in self.update or (slot in self.cell.set_pins and moves)

    def _updated_packages(self) -> set[str]:
        return {self.cell.distribution(name) if name in self.cell.everything else name for name in self.update}

    def _resolve(self, slot: str, want: Want, progress: Resolution) -> Entry:
        place = self.cell.places.get(_pin_of(slot), f"stack {self.cell.name}")
        match want:
            case ClosureWant():
                return self._resolve_closure(slot, want, progress)
            case GitWant():
                return resolve_git(want, self.site, place=place, commit=self._kept_commit(slot, want))
            case ImageWant():
                return resolve_image(want, self.site, place=place)
            case _:
                return resolve_file(want, self.site, place=place)

    def _resolve_closure(self, slot: str, want: ClosureWant, progress: Resolution) -> ClosureEntry:
        locked = {} if EVERYTHING in self.update else self.locks.versions_to_keep(progress, slot)
        keep = {name: locked[name] for name in sorted(locked.keys() - self._updated_packages())}
        place = f"{self.cell.name}: {slot}"
        entry = resolve_closure(want, self.site, place=place, keep=keep, report=self.report)
        for name, version in entry.versions.items():
            if keep.get(name, version) != version:
                self.report(f"{name} {keep[name]} no longer fits, and becomes {version}")
        return entry

    def _kept_commit(self, slot: str, want: GitWant) -> str | None:
        """A branch stays put when only the way in which it is read has changed."""
        earlier = self.locks.earlier(self.cell, slot)
        same_pin = isinstance(earlier, GitEntry) and (earlier.repository, earlier.pin) == (want.repository, want.pin)
        if isinstance(earlier, GitEntry) and same_pin and not self._is_updated(slot, want, earlier):
            return earlier.commit
        return None


def _pin_of(slot: str) -> str:
    return re.split(r"[/@]", slot.removeprefix("toolchain/"))[0]
