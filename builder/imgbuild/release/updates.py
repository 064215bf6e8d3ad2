"""What locking would move, and what that would cost. Nothing is written."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.version import Version

from imgbuild.errors import FailedError, UsageError
from imgbuild.lock.format import section_as_json
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import Slot
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.values import COMMIT
from imgbuild.release.changes import changes_between, compare_link
from imgbuild.release.snapshots import of_section
from imgbuild.reports.releases import CellUpdate, Change, Move, NewestRelease
from imgbuild.sources.base import Access
from imgbuild.sources.clone import cloned
from imgbuild.sources.git import GitEntry
from imgbuild.sources.index import IndexSource
from imgbuild.sources.uv import resolver
from imgbuild.versions import as_version
from imgbuild.workspace import Workspace


def preview_updates(workspace: Workspace, cells: Sequence[Cell], update: Collection[str]) -> list[CellUpdate]:
    before = [workspace.locks.look_up(cell) for cell in cells]
    with workspace.locks.rehearsal():
        after = workspace.resolve_all(cells, update)
    return [_update(workspace, old, new) for old, new in zip(before, after, strict=True)]


def _update(workspace: Workspace, old: Resolution, new: Resolution) -> CellUpdate:
    cell, keys = new.cell, {name: one.key for name, one in workspace.plan_of(old).artefacts.items()}
    rebuilt = [one for name, one in workspace.plan_of(new).artefacts.items() if one.key != keys.get(name)]
    before, after = (of_section(section_as_json(one.entries), cell.archs) for one in (old, new))
    standing = {(check.name, check.status) for check in old.check_rules()}
    broken = (check for check in new.check_rules() if check.status in ("fail", "warn"))
    changes = changes_between(before, after) + list(_moved_build_packages(old, new))
    return CellUpdate(
        stack=cell.name,
        toolchain=cell.toolchain_name,
        archs=cell.archs,
        changes=[_move(one, after.repositories.get(one.name), workspace.access) for one in changes],
        rebuilt=[artefact.name for artefact in rebuilt],
        compiled=[artefact.name for artefact in rebuilt if artefact.compiles],
        rules=[check for check in broken if (check.name, check.status) not in standing],
        releases=list(filter(None, (_newest(new, name, workspace.access) for name in cell.components))),
    )


def _moved_build_packages(old: Resolution, new: Resolution) -> Iterator[Change]:
    """They are in no image, and yet a move of one compiles a component again."""
    for slot in new.package_slots():
        if slot != new.image_slot and (was := old.packages(slot)) and (now := new.packages(slot)):
            for name in sorted({name for name, _ in was.versions.items() ^ now.versions.items()}):
                yield Change("build-package", f"{slot.owner}: {name}", was.versions.get(name), now.versions.get(name))


def _move(change: Change, repository: str | None, access: Access) -> Move:
    move = Move(**vars(change))
    # A submodule would have to be cloned just for this.
    if (
        change.kind == "commit"
        and change.old
        and change.new
        and change.compare
        and repository
        and "/" not in change.name
    ):
        return replace(move, behind=_behind(repository, change.old, change.new, access))
    return move


def _behind(repository: str, old: str, new: str, access: Access) -> int | None:
    """None if a branch was rewritten, and the old commit is gone."""
    with cloned(repository, access.site) as clone, suppress(UsageError):
        return len(clone.commits_between(*(clone.commit_of(ref, place="") for ref in (old, new))))
    return None


def _newest(resolution: Resolution, name: str, access: Access) -> NewestRelease | None:
    """For a pin that is a tag or a version, whatever the stack's cutoff."""
    cell, entry = resolution.cell, resolution.entries.get(Slot(name))
    pin = cell.pins[name]
    if COMMIT.fullmatch(pin):
        return None
    if isinstance(entry, GitEntry):
        with cloned(entry.repository, access.site) as clone:
            newest = None if pin.startswith("pr/") or clone.is_branch(pin) else clone.newest_release()
        if not newest or (as_version(pin) and Version(pin) >= Version(newest)):
            return NewestRelease(name, pin, pin, 0) if newest else None
        link = compare_link(entry.repository, pin, newest)
        return NewestRelease(name, pin, newest, _behind(entry.repository, entry.commit, newest, access), link)
    source = resolution.fetched.get(Slot(name)) if name in cell.built else resolution.index_source(name)
    if not (isinstance(source, IndexSource) and as_version(pin.removeprefix("=="))):
        return None
    indexes = {source.package: source.index} if source.index else {}
    with resolver(access.site, python=source.python, cutoff=None, indexes=indexes) as uv, suppress(FailedError):
        return NewestRelease(name, pin, uv.files([source.package], "--refresh", place=name)[0]["version"])
    return None
