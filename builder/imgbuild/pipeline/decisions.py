"""Whether each artefact is built, reused or pulled, and why."""

from collections.abc import Collection
from dataclasses import dataclass, field

from imgbuild.engine.artefacts import Rebuilds, StoredArtefact, remote_reference
from imgbuild.engine.engine import Engine
from imgbuild.errors import HostError, require_known
from imgbuild.matrix.cell import Cell
from imgbuild.network.site import Site
from imgbuild.pipeline.history import last_build
from imgbuild.pipeline.rebuilds import (
    build_arguments,
    lacking,
    latest,
    new_rebuild,
    rebuilds_in_store,
    remembered,
    store_has_rebuilds,
)
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.kernels import kernel_counts
from imgbuild.plan.plan import Plan
from imgbuild.reports.matrix import Action, Decision, PlannedArtefact, PlanReport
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
    planned = {
        name: PlannedArtefact(**vars(decision), last_build=last_build(cell, plan.artefacts[name]))
        for name, decision in decisions.by_name.items()
    }
    return PlanReport(
        stack=cell.name,
        toolchain=cell.toolchain_name,
        archs=cell.archs,
        pins=cell.pins,
        locked=plan.locked,
        artefacts=[planned[name] for name in plan.parts],
        assembly=planned[plan.image.name],
        kernels=kernel_counts(cell),
    )


def decide(plan: Plan, workspace: Workspace, *, rebuild: Collection[str] = ()) -> Decisions:
    require_known("artefact", rebuild, plan.artefacts, place="--rebuild")
    if plan.image.name in rebuild:  # that is how an image takes in the updates of its apt packages
        rebuild = [*rebuild, plan.foundation.name]
    decisions, copies, site = Decisions(), _Copies(), workspace.site
    if plan.toolchain.locked:  # otherwise no key is final, and there is nothing to look for
        try:
            _look_for_copies(plan, workspace.engine, site, copies)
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


def _look_for_copies(plan: Plan, engine: Engine, site: Site, copies: _Copies) -> None:
    from concurrent.futures import ThreadPoolExecutor

    copies.in_engine = engine.artefacts.local()
    keys = {(name, artefact.key) for name, artefact in plan.artefacts.items()}
    copies.local = {found.name: found.rebuilds for found in copies.in_engine if (found.name, found.key) in keys}
    if store := site.store:
        from imgbuild.registry.look_ups import look_up

        def in_store(name: str) -> str | None:
            return look_up(engine.transfers, site, remote_reference(store, name, plan.artefacts[name].key))

        locked = [name for name, artefact in plan.stored.items() if artefact.locked]
        with ThreadPoolExecutor(_LOOK_UPS_AT_ONCE) as pool:
            found = {name: one for name, one in zip(locked, pool.map(in_store, locked), strict=True) if one}
            is_marked = bool(found) and store_has_rebuilds(site)
            marks = pool.map(lambda one: rebuilds_in_store(site, one) if is_marked else {}, found.values())
            copies.in_store = dict(zip(found, marks, strict=True))


def _what_changed(artefact: Artefact, earlier: list[dict[str, str]]) -> str:
    """The inputs that differ from those of the earlier build with the fewest differences."""
    differences = [
        [name for name in artefact.inputs | inputs if artefact.inputs.get(name) != inputs.get(name)]
        for inputs in earlier
    ]
    changed = min(differences, key=len, default=None)
    return f"{', '.join(changed)} changed" if changed else "not built yet"
