"""A bundle: all that a cell's build would download, as artefacts in an OCI layout, and the lock that they are for."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from imgbuild.engine.artefacts import local_reference, rebuilds_in
from imgbuild.engine.engine import Engine
from imgbuild.errors import UsageError
from imgbuild.lock.format import lock_text
from imgbuild.pipeline.rebuilds import lacking
from imgbuild.pipeline.watcher import Watcher
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.plan import Plan
from imgbuild.registry.content import Content
from imgbuild.registry.layout import Layout

_LOCK_TYPE = "application/vnd.imgbuild.lock.v1+json"
_CELL = "cell/"  # how the name of a cell's lock starts
_ARTEFACTS = "imgbuild.artefacts"  # that lock's annotation: the names of the cell's entries
_OWN_FILE = "imgbuild-bundle"  # an empty file. Saving removes blobs, so it must not be given another layout
_SAVE_AGAIN = "Copy the bundle again, or repeat `imgbuild bundle` on a connected machine."


class Bundle:
    def __init__(self, folder: Path) -> None:
        self._layout = Layout(folder)

    @classmethod
    def to_read(cls, folder: Path) -> "Bundle":
        bundle = cls(folder)
        if not bundle._cells:
            cause = "is no bundle, or lacks its index.json" if folder.is_dir() else "is no folder"
            raise UsageError(cause, place=str(folder), remedy="Name the folder that `imgbuild bundle -o` wrote.")
        bundle._require_whole(bundle._cells)
        return bundle

    @classmethod
    @contextmanager
    def to_write(cls, folder: Path) -> Iterator["Bundle"]:
        if folder.exists() and not (folder / _OWN_FILE).exists() and (folder.is_file() or any(folder.iterdir())):
            raise UsageError("holds other files", place=str(folder), remedy="Name a new folder, or an earlier bundle.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _OWN_FILE).touch()
        try:
            with FileLock(folder / ".writing", blocking=False):
                yield cls(folder)
        except Timeout as error:
            raise UsageError("another command is writing it", place=str(folder), remedy="Wait for that.") from error

    @property
    def locks(self) -> tuple[Path, ...]:
        layout = self._layout
        return tuple(layout.path_of(layer) for cell in self._cells for layer in layout.manifest(cell).layers or ())

    def load(self, plan: Plan, engine: Engine, watcher: Watcher) -> list[str]:
        """Refuses unless it holds all that the plan would download. Returns the artefacts that the engine lacked."""
        wanted = plan.downloaded
        if absent := [name for name, artefact in wanted.items() if _entry(artefact) not in self._layout.entries]:
            raise UsageError(
                f"lacks {', '.join(absent)} for this matrix and lock",
                place=str(self._layout.folder),
                remedy=f"It was saved for {', '.join(cell.removeprefix(_CELL) for cell in self._cells)}. "
                "After a change to a pin, a package or imgbuild itself, repeat `imgbuild bundle`.",
            )
        watcher.note(f"checking {self._layout.folder}")
        self._require_whole([_entry(artefact) for artefact in wanted.values()])
        return self.load_these(wanted.values(), engine, watcher)

    def load_these(self, artefacts: Collection[Artefact], engine: Engine, watcher: Watcher) -> list[str]:
        held = {found.reference for found in engine.artefacts.local()}
        if absent := [one for one in artefacts if local_reference(one.name, one.key) not in held]:
            watcher.note(f"loading {', '.join(one.name for one in absent)}")
            engine.images.load(
                self._layout.archive({_entry(one): local_reference(one.name, one.key) for one in absent})
            )
        return [one.name for one in absent]

    def current(self, plan: Plan, engine: Engine) -> set[str]:
        """The plan's artefacts that it holds whole, and that no --rebuild has outdated since."""
        held = {_entry(one): one for one in plan.downloaded.values() if _entry(one) in self._layout.entries}
        rebuilds = {found.key: found.rebuilds for found in engine.artefacts.local()}
        return {
            held[entry].name
            for entry in held.keys() - self._layout.damage(held).keys()
            if not lacking(rebuilds_in(self._layout.labels(entry)), rebuilds.get(held[entry].key, {}))
        }

    def save(self, plan: Plan, names: Collection[str], engine: Engine, watcher: Watcher) -> int:
        """Adds these artefacts from the engine, and drops those that no cell needs now. Returns the cell's size."""
        layout, cell = self._layout, plan.resolution.cell
        layout.start()
        for artefact in (plan.artefacts[name] for name in names):
            watcher.state(artefact.name, "saving")
            with engine.images.saved(local_reference(artefact.name, artefact.key)) as stream:
                layout.add_image(_entry(artefact), stream)
            watcher.state(artefact.name, "saved", finished=True)
        entries = [_entry(artefact) for artefact in plan.downloaded.values()]
        lock = Content(_LOCK_TYPE, lock_text({cell.label: plan.resolution.section}).encode())
        layout.add_document(f"{_CELL}{cell.label}/{'+'.join(cell.archs)}", lock, {_ARTEFACTS: " ".join(entries)})
        for damaged in layout.damage(self._cells):
            watcher.warn(f"the record of {damaged.removeprefix(_CELL)} was damaged, so save that again too")
            del layout.entries[damaged]
        notes = (layout.manifest(one).annotations or {} for one in self._cells)
        needed = {*self._cells, *(entry for note in notes for entry in note.get(_ARTEFACTS, "").split())}
        layout.entries = {name: entry for name, entry in layout.entries.items() if name in needed}
        layout.write_index()
        return layout.size(entries)

    @property
    def _cells(self) -> list[str]:
        return [name for name in self._layout.entries if name.startswith(_CELL)]

    def _require_whole(self, entries: Collection[str]) -> None:
        if damage := self._layout.damage(entries):
            lines = [f"  {_title(entry)}: {fault}" for entry, fault in damage.items()]
            raise UsageError("\n".join(["is damaged", *lines]), place=str(self._layout.folder), remedy=_SAVE_AGAIN)


def _entry(artefact: Artefact) -> str:
    return f"{artefact.name}-{artefact.key}"


def _title(entry: str) -> str:
    return f"the lock of {entry.removeprefix(_CELL)}" if entry.startswith(_CELL) else entry.rpartition("-")[0]
