"""What locking would move, and what that would cost. Nothing is written."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from imgbuild.lock.format import section_as_json
from imgbuild.lock.resolution import Resolution
from imgbuild.matrix.cell import Cell
from imgbuild.release.changes import changes_between
from imgbuild.release.newest import newest_releases
from imgbuild.release.snapshots import of_section
from imgbuild.reports.releases import CellUpdate, Change, Move
from imgbuild.sources.base import Access
from imgbuild.sources.clone import cloned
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
        releases=list(newest_releases(new, workspace.access)),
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
        with cloned(repository, access.site) as clone:
            return replace(move, behind=clone.count_between(change.old, change.new))
    return move
