"""Finds the engine's artefacts that the matrix has no more use for."""

from contextlib import suppress

from imgbuild.engine import store
from imgbuild.errors import UsageError
from imgbuild.lock.earlier import select_as_locked
from imgbuild.lock.files import LockFiles
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, read_stack, select
from imgbuild.plan.plan import make_plan


def unused_artefacts(definitions: Definitions) -> list[store.Stored]:
    """A stack uses its artefacts for every list of archs that has been built, not only for its own."""
    if not definitions.lock_path.exists():
        raise UsageError(
            "there is no such lock, so every artefact would look unused",
            place=str(definitions.lock_path),
            remedy="Run it where you build, or pass -f or --lock.",
        )
    stored = store.local_artefacts()
    built_for = {tuple(found.inputs["archs"].split()) for found in stored if found.inputs.get("archs", "any") != "any"}
    locks = LockFiles(definitions.lock_path)
    used = set()
    for name in definitions.names("stacks"):
        stack = read_stack(definitions, name)
        for toolchain in stack.toolchains:
            select(definitions, Choice(name, toolchain, stack.archs[:1]))  # a broken stack must not look unused
            for archs in built_for | {stack.archs, *((arch,) for arch in stack.archs)}:
                with suppress(UsageError):  # the toolchain has no one base for these archs
                    cell = select_as_locked(definitions, Choice(name, toolchain, archs), locks)
                    plan = make_plan(locks.look_up(cell))
                    used |= {artefact.key for artefact in (*plan.artefacts.values(), plan.image)}
    return [found for found in (*store.local_previews(), *stored) if found.key not in used]
