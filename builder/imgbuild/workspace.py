"""One matrix with its lock and this machine's settings. Every command that reads a matrix starts here."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from imgbuild.checks import Check
from imgbuild.errors import raise_together, require_known
from imgbuild.lock.earlier import select_as_locked
from imgbuild.lock.files import LockFiles
from imgbuild.lock.format import section_as_json
from imgbuild.lock.locker import EVERYTHING, Locker
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.shortfalls import shortfalls
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.own_requests import at_versions
from imgbuild.matrix.selection import Choice, select
from imgbuild.network.site import Site, credential_files, load_site
from imgbuild.reports.matrix import LockReport, RenderReport, ShowReport
from imgbuild.sources.base import Access
from imgbuild.sources.folder.own_files import OwnFiles
from imgbuild.sources.git import GitEntry
from imgbuild.sources.python import PackagesEntry

if TYPE_CHECKING:
    from imgbuild.engine.engine import Engine
    from imgbuild.plan.plan import Plan


class Listener(Protocol):
    def note(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...


@dataclass
class Workspace:
    """The lock, the settings and the engine are each opened on first use, so a command pays only for what it needs."""

    definitions: Definitions
    lock_path: Path
    site_flags: Mapping[str, Any]
    open_engine: Callable[[], "Engine"]
    listener: Listener
    bundled_locks: tuple[Path, ...] | None = None  # set where a bundle is read or written
    _warned: set[str] = field(default_factory=set)

    @cached_property
    def locks(self) -> LockFiles:
        return LockFiles(self.lock_path, self.bundled_locks or ())

    @cached_property
    def site(self) -> Site:
        return load_site(self.site_flags)

    @cached_property
    def engine(self) -> "Engine":
        return self.open_engine()

    @cached_property
    def access(self) -> Access:
        return Access(self.site, self.engine, self.listener.note)

    @cached_property
    def _own_files(self) -> OwnFiles:
        settings = [*self.definitions.own_files, self.lock_path]
        return OwnFiles(frozenset(path.resolve() for path in settings), credential_files(self.site))

    def read_now(self) -> None:
        """Raises any fault of the settings or the lock at once, so that it is not taken for one cell's failure."""
        _ = self.site, self.locks

    def cell(self, choice: Choice, *, as_locked: bool = False) -> Cell:
        """`as_locked` is for a command that resolves nothing, and so needs the recipes that the lock was made for."""
        if as_locked:
            return select_as_locked(self.definitions, choice, self.locks)
        return select(self.definitions, choice)

    def cells(self, choices: Iterable[Choice], *, as_locked: bool = False) -> list[Cell]:
        cells = [self.cell(choice, as_locked=as_locked) for choice in choices]
        for label in dict.fromkeys(cell.label for cell in cells if cell.has_earlier_recipes):
            self.listener.warn(
                f"{label} was locked by an earlier imgbuild, so it lacks the fixes that change a pin or a package. "
                "`imgbuild lock`, or a build without --locked, brings them."
            )
        return cells

    def check(self, cell: Cell, *, waive: tuple[str, ...] = (), online: bool = False) -> list[Check]:
        resolution, of_sources = self.locks.look_up(cell), []
        self.warn_once(shortfalls(resolution))
        if online:
            from imgbuild.online import check_online

            of_sources = check_online(resolution, self.access)
        return [*resolution.check_rules(waive), *of_sources]

    def show(self, cell: Cell) -> ShowReport:
        from imgbuild.matrix.settings import settings_of

        resolution = self.locks.look_up(cell)
        commits = {str(slot): one.commit for slot, one in resolution.entries.items() if isinstance(one, GitEntry)}
        cell = at_versions(cell, resolution.versions_of_declared())
        settings = settings_of(self.definitions, cell, resolution.versions() | commits)
        return ShowReport(stack=cell.name, toolchain=cell.toolchain_name, archs=cell.archs, settings=settings)

    def plan(self, cell: Cell, *, quiet: bool = False, shares: int = 1) -> "Plan":
        """With the pins that are locked now."""
        plan = self.plan_of(self.locks.look_up(cell), shares=shares)
        if not quiet:
            self.warn_once(plan.warnings)
        return plan

    def plan_of(self, resolution: Resolution, *, shares: int = 1) -> "Plan":
        from imgbuild.plan.plan import make_plan

        own = self._own_files if resolution.cell.reads_folders else None
        return make_plan(resolution, own, shares, downloads_apart=self.bundled_locks is not None)

    def warn_once(self, warnings: Iterable[str]) -> None:
        """However many cells and plans share them."""
        for text in warnings:
            if text not in self._warned:
                self._warned.add(text)
                self.listener.warn(text)

    def render(self, cell: Cell, folder: Path) -> RenderReport:
        from imgbuild.plan.context import render_into

        plan = self.plan(cell)
        for check in plan.resolution.check_rules():
            if check.status in ("fail", "warn"):
                self.listener.warn(f"{check.name}: {check.detail}")
        if aside := render_into(plan.context(self.site_flags.get("max_jobs")), folder):
            self.listener.warn(f"files of the earlier rendering that may hold your edits are now in {aside}")
        if not plan.locked:
            self.listener.warn(
                "some pins are not locked, so two builds of this Dockerfile may differ; see `imgbuild lock`"
            )
        return RenderReport(dockerfile=str(folder / "Dockerfile"), locked=plan.locked)

    def lock(self, cell: Cell, update: Collection[str] = ()) -> Resolution:
        with self.locks.transaction():
            return Locker(cell, self.locks, self.access, update).lock()

    def lock_all(self, cells: Sequence[Cell], update: Collection[str], report: LockReport) -> None:
        """In one transaction."""
        with self.locks.transaction():
            resolutions = self.resolve_all(cells, update)
        report.stacks = {one.cell.label: section_as_json(one.section) for one in resolutions}

    def resolve_all(self, cells: Sequence[Cell], update: Collection[str]) -> list[Resolution]:
        """It asks each cell's hosts first whether they answer."""
        from imgbuild.sources.hosts import unreachable

        if named := set(update) - {EVERYTHING}:
            known = {name for cell in cells for name in self._updatable(cell)}
            require_known("pin or package", named, known, place="--update")
        resolutions = []
        for cell in cells:
            locker = Locker(cell, self.locks, self.access, update)
            raise_together(unreachable(locker.hosts(), self.access))
            resolutions.append(locker.lock())
            self.warn_once(shortfalls(resolutions[-1]))
        return resolutions

    def _updatable(self, cell: Cell) -> Iterator[str]:
        yield from cell.pins
        # After a change to the matrix, the packages are those that the lock had before it.
        resolution = self.locks.look_up(cell)
        for entry in (*resolution.entries.values(), self.locks.earlier(cell, resolution.image_slot)):
            yield from entry.packages if isinstance(entry, PackagesEntry) else ()
