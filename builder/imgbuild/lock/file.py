"""One lock file: what it held when it was read, and the changes that wait to be written to it."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from imgbuild.lock.format import Lock, Section, read_lock, write_lock
from imgbuild.lock.slots import Slot
from imgbuild.sources.base import LockEntry

_LEASE_SECONDS = 20  # how long a writer that was killed on another host holds up the next


class LockFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.read()

    def read(self) -> None:
        """Forgets the changes that were not written."""
        self._as_read = read_lock(self.path)
        self._resolved: dict[str, set[Slot]] = defaultdict(set)
        self.sections: Lock = {}
        self._by_request: dict[str, dict[str, LockEntry]] = defaultdict(dict)  # then by section
        for label, section in self._as_read.items():
            self.change(label, section)

    def find(self, request: str, preferred: Collection[str]) -> LockEntry | None:
        """The entry for a request's digest, from the first of these sections that has one, or else from any."""
        found = self._by_request.get(request, {})
        return next((found[label] for label in preferred if label in found), next(iter(found.values()), None))

    def change(self, label: str, section: Section, resolved: Collection[Slot] = ()) -> None:
        """`resolved` are the slots whose entries are new, rather than taken from another section."""
        for entry in self.sections.get(label, {}).values():
            self._by_request[entry.request].pop(label, None)
        for entry in section.values():
            self._by_request[entry.request][label] = entry
        self.sections[label] = section
        self._resolved[label].update(resolved)

    def write(self) -> None:
        """Applies the changes to what the file holds by now, which another command or git may have changed."""
        changed = [label for label, section in self.sections.items() if section != self._as_read.get(label)]
        if not changed:
            return
        from filelock import SoftFileLease

        # Beside the lock, since that is the one place which all its writers share, whatever their user or host.
        path = self.path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        with SoftFileLease(path.with_name(f".{path.name}.writing"), lease_duration=_LEASE_SECONDS):
            current = read_lock(path)
            write_lock(path, current | {label: self._merged(label, current.get(label, {})) for label in changed})
        self.read()

    def _merged(self, label: str, theirs: Section) -> Section:
        """Where both have changed a slot, ours wins only if it was resolved here."""
        before, ours = self._as_read.get(label, {}), self.sections[label]
        merged = {}
        for slot in {*theirs, *ours}:
            is_ours = theirs.get(slot) == before.get(slot) or slot in self._resolved[label]
            if entry := (ours if is_ours else theirs).get(slot):
                merged[slot] = entry
        return merged
