"""Whether each artefact is built, reused or pulled, and why."""

from collections.abc import Collection
from dataclasses import dataclass, field

from imgbuild.engine.artefacts import Artefacts, Rebuilds, StoredArtefact
from imgbuild.errors import HostError, require_known
from imgbuild.matrix.cell import Cell
from imgbuild.network.site import Site
from imgbuild.pipeline.rebuilds import build_arguments, lacking, latest, new_rebuild, rebuilds_in_store, remembered
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.kernels import kernel_counts
from imgbuild.plan.plan import Plan
from imgbuild.reports.matrix import Action, Decision, PlanReport
from imgbuild.workspace import Workspace

_LOOK_UPS_AT_ONCE = 8


@dataclass
class Decisions:
    by_name: dict[str, Decision] = field(default_factory=dict)
    local: set[str] = field(default_factory=set)  # those of which the engine has a current copy
    in_store: set[str] = field(default_factory=set)  # and the store
    rebuilds: dict[str, Rebuilds] = field(default_factory=dict)  # what each artefact holds, or will once it is built
    arguments: dict[str, str] = field(default_factory=dict)  # for each build
    trouble: HostError | None = None  # why the engine or the store could not be asked

    @property
    def actions(self) -> dict[str, Action]:
        return {name: decision.action for name, decision in self.by_name.items()}


@dataclass
class _Copies:
    """What the engine and the store have under the plan's keys, each with the rebuilds that it holds."""

    local: dict[str, Rebuilds] = field(default_factory=dict)
    in_store: dict[str, Rebuilds] = field(default_factory=dict)
    in_engine: list[StoredArtefact] = field(default_factory=list)  # under any key


def plan_report(workspace: Workspace, cell: Cell, *, rebuild: Collection[str]) -> PlanReport:
    plan = workspace.plan(cell)
    decisions = decide(plan, workspace, rebuild=rebuild)
    if decisions.trouble:
        workspace.listener.warn(decisions.trouble.cause)
    return PlanReport(
        stack=cell.name,
        toolchain=cell.toolchain_name,
        archs=cell.archs,
        pins=cell.pins,
        locked=plan.locked,
        artefacts=[decisions.by_name[name] for name in plan.parts],
        assembly=decisions.by_name[plan.image.name],
        kernels=kernel_counts(cell),
    )


def decide(plan: Plan, workspace: Workspace, *, rebuild: Collection[str] = ()) -> Decisions:
    require_known("artefact", rebuild, plan.artefacts, place="--rebuild")
    if plan.image.name in rebuild:  # that is how an image takes in the updates of its apt packages
        rebuild = [*rebuild, plan.foundation.name]
    decisions, copies, site = Decisions(), _Copies(), workspace.site
    if plan.toolchain.locked:  # otherwise no key is final, and there is nothing to look for
        try:
            _look_for_copies(plan, workspace.engine.artefacts, site, copies)
        except HostError as error:
            decisions.trouble = error

    known = latest([remembered(), *(found.rebuilds for found in copies.in_engine)])
    for name, artefact in plan.artefacts.items():
        held = [found[name] for found in (copies.local, copies.in_store) if name in found]
        wanted = latest([*held, *(decisions.rebuilds[need] for need in artefact.needs)])
        if name in rebuild:
            wanted |= new_rebuild(name, after=latest([known, wanted]))
        decisions.rebuilds[name] = wanted
        for current, found in ((decisions.local, copies.local), (decisions.in_store, copies.in_store)):
            if name in found and not lacking(found[name], wanted):
                current.add(name)
        action, reason = _action(artefact, decisions, copies, is_asked_for=name in rebuild)
        decisions.by_name[name] = Decision(name, artefact.key, action, reason)
    decisions.arguments = build_arguments(plan.artefacts, latest([known, *decisions.rebuilds.values()]))
    return decisions


def _action(artefact: Artefact, decisions: Decisions, copies: _Copies, *, is_asked_for: bool) -> tuple[Action, str]:
    name = artefact.name
    if is_asked_for:
        return "build", "a rebuild was asked for"
    if not artefact.locked:
        return "build", "not locked yet"
    if name in decisions.local:
        return "reuse", "the engine has it"
    if name in decisions.in_store:
        return "pull", "the store has it"
    if (outdated := copies.local.get(name, copies.in_store.get(name))) is not None:
        return "build", f"it is older than the rebuild of {', '.join(lacking(outdated, decisions.rebuilds[name]))}"
    if decisions.trouble:
        return "unknown", decisions.trouble.cause
    return "build", _what_changed(artefact, [found.inputs for found in copies.in_engine if found.name == name])


def _look_for_copies(plan: Plan, artefacts: Artefacts, site: Site, copies: _Copies) -> None:
    from concurrent.futures import ThreadPoolExecutor

    copies.in_engine = artefacts.local()
    keys = {(name, artefact.key) for name, artefact in plan.artefacts.items()}
    copies.local = {found.name: found.rebuilds for found in copies.in_engine if (found.name, found.key) in keys}
    if store := site.store:

        def in_store(name: str) -> Rebuilds | None:
            found = artefacts.digest_in_store(store, name, plan.artefacts[name].key)
            return rebuilds_in_store(site, found) if found else None

        locked = [name for name, artefact in plan.stored.items() if artefact.locked]
        with ThreadPoolExecutor(_LOOK_UPS_AT_ONCE) as pool:
            answers = zip(locked, pool.map(in_store, locked), strict=True)
            copies.in_store = {name: rebuilds for name, rebuilds in answers if rebuilds is not None}


def _what_changed(artefact: Artefact, earlier: list[dict[str, str]]) -> str:
    """The inputs that differ from those of the earlier build with the fewest differences."""
    differences = [
        [name for name in artefact.inputs | inputs if artefact.inputs.get(name) != inputs.get(name)]
        for inputs in earlier
    ]
    changed = min(differences, key=len, default=None)
    return f"{', '.join(changed)} changed" if changed else "not built yet"
