"""Removes the engine's artefacts that the matrix has no more use for."""

from contextlib import suppress

from imgbuild.engine.artefacts import StoredArtefact
from imgbuild.errors import UsageError
from imgbuild.matrix.selection import Choice, read_stack
from imgbuild.reports.build import PruneReport
from imgbuild.workspace import Workspace


def prune(workspace: Workspace, *, dry_run: bool) -> tuple[PruneReport, list[str]]:
    """Also returns the unused artefacts that stay, because a container runs on them."""
    if not workspace.lock_path.exists():
        raise UsageError(
            "there is no such lock, so every artefact would look unused",
            place=str(workspace.lock_path),
            remedy="Run it where you build, or pass -f or --lock.",
        )
    stored = workspace.engine.artefacts.local()
    used = _keys_in_use(workspace, stored)
    unused = [*workspace.engine.artefacts.previews(), *(found.reference for found in stored if found.key not in used)]
    removed = unused if dry_run else [reference for reference in unused if workspace.engine.images.remove(reference)]
    return PruneReport(removed=removed, dry_run=dry_run), [name for name in unused if name not in removed]


def _keys_in_use(workspace: Workspace, stored: list[StoredArtefact]) -> set[str]:
    """A stack uses its artefacts for every list of archs that has been built, not only for its own."""
    built_for = {tuple(found.inputs["archs"].split()) for found in stored if found.inputs.get("archs", "any") != "any"}
    used = set()
    for name in workspace.definitions.names("stacks"):
        stack = read_stack(workspace.definitions, name)
        for toolchain in stack.toolchains:
            # This raises for a broken stack, whose artefacts would otherwise look unused.
            workspace.cell(Choice(name, toolchain, stack.archs[:1]))
            for archs in built_for | {stack.archs, *((arch,) for arch in stack.archs)}:
                with suppress(UsageError):  # the toolchain has no one base for these archs
                    plan = workspace.plan(workspace.cell(Choice(name, toolchain, archs), as_locked=True))
                    used |= {artefact.key for artefact in plan.artefacts.values()}
    return used
