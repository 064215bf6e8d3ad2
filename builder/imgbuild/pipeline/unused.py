"""Removes the engine's artefacts that the matrix has no more use for."""

import time
from collections.abc import Iterator
from contextlib import suppress

from imgbuild.engine.artefacts import StoredArtefact
from imgbuild.errors import UsageError
from imgbuild.matrix.selection import Choice, read_stack
from imgbuild.plan.plan import Plan
from imgbuild.reports.build import PruneReport
from imgbuild.workspace import Workspace


def prune(workspace: Workspace, *, dry_run: bool, spare_hours: int = 0) -> tuple[PruneReport, list[str]]:
    """Also returns the unused artefacts that stay, because a container runs on them."""
    if not workspace.lock_path.exists():
        raise UsageError(
            "there is no such lock, so every artefact would look unused",
            place=str(workspace.lock_path),
            remedy="Run it where you build, or pass -f or --lock.",
        )
    stored = workspace.engine.artefacts.local()
    since = time.time() - spare_hours * 3600
    young = (one for one in stored if spare_hours and workspace.engine.images.arrival(one.reference) > since)
    used = [*_in_use(workspace, stored), *young]
    unused = [*workspace.engine.artefacts.abandoned_previews(), *(one.reference for one in stored if one not in used)]
    removed = unused if dry_run else [reference for reference in unused if workspace.engine.images.remove(reference)]
    return PruneReport(removed=removed, dry_run=dry_run), [name for name in unused if name not in removed]


def _in_use(workspace: Workspace, stored: list[StoredArtefact]) -> list[StoredArtefact]:
    """Where a stack's lock is out of date its keys are not known, so every artefact of that name may be in use."""
    built_for = {tuple(found.inputs["archs"].split()) for found in stored if found.inputs.get("archs", "any") != "any"}
    keys, undecided = set(), set()
    for name in workspace.definitions.names("stacks"):
        # --toolchain may have named one that the stack does not list.
        locked = [
            one for one in workspace.definitions.names("toolchains") if workspace.locks.has_section(f"{name}/{one}")
        ]
        for toolchain in {*read_stack(workspace.definitions, name).toolchains, *locked}:
            plans = _plans(workspace, name, toolchain, built_for)
            artefacts = [one for plan in plans for one in plan.artefacts.values()]
            keys |= {artefact.key for artefact in artefacts}
            if toolchain in locked:
                undecided |= {one.name for one in artefacts} - {one.name for one in artefacts if one.locked}
    return [found for found in stored if found.key in keys or found.name in undecided]


def _plans(workspace: Workspace, stack: str, toolchain: str, built_for: set[tuple[str, ...]]) -> Iterator[Plan]:
    """A stack uses its artefacts for every list of archs that has been built, not only for its own."""

    def plan(archs: tuple[str, ...]) -> Plan:
        return workspace.plan(workspace.cell(Choice(stack, toolchain, archs), as_locked=True), quiet=True)

    own = read_stack(workspace.definitions, stack).archs
    yield plan(own[:1])  # a broken stack or source raises here, since its artefacts would otherwise look unused
    for archs in built_for | {own, *((arch,) for arch in own[1:])}:
        with suppress(UsageError):  # no one image can serve these archs
            yield plan(archs)
