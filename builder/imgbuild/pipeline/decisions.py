"""Whether each artefact is built, reused or pulled, and why."""

from collections.abc import Collection
from dataclasses import dataclass, field

from imgbuild.errors import HostError, require_known
from imgbuild.matrix.cell import Cell
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.plan import Plan
from imgbuild.reports.matrix import Action, Decision, PlanReport
from imgbuild.workspace import Workspace

_LOOK_UPS_AT_ONCE = 8


@dataclass
class Decisions:
    by_name: dict[str, Decision] = field(default_factory=dict)
    local: set[str] = field(default_factory=set)
    in_store: set[str] = field(default_factory=set)
    earlier: list[tuple[str, dict[str, str]]] = field(default_factory=list)  # what the engine has: names and inputs
    outdated: set[str] = field(default_factory=set)  # layered on an artefact that is rebuilt under the same key
    trouble: HostError | None = None  # why the engine or the store could not be asked

    @property
    def actions(self) -> dict[str, Action]:
        return {name: decision.action for name, decision in self.by_name.items()}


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
    )


def decide(plan: Plan, workspace: Workspace, *, rebuild: Collection[str] = ()) -> Decisions:
    require_known("artefact", rebuild, plan.artefacts, place="--rebuild")
    decisions, store = Decisions(), workspace.site.store
    if plan.toolchain.locked:  # otherwise no key is final, and there is nothing to look for
        try:
            _look_for_artefacts(plan, workspace, store, decisions)
        except HostError as error:
            decisions.trouble = error

    forced = set(rebuild)
    for name, artefact in plan.artefacts.items():
        # An artefact that is layered on a rebuilt one would keep its old bytes. A component holds only its wheels.
        if artefact.kind != "component" and forced & set(artefact.needs):
            forced.add(name)
            decisions.outdated.add(name)
        action, reason = _action(artefact, decisions, forced=name in forced)
        decisions.by_name[name] = Decision(name, artefact.key, action, reason)
    return decisions


def _action(artefact: Artefact, decisions: Decisions, *, forced: bool) -> tuple[Action, str]:
    if forced:
        return "build", "a rebuild was asked for"
    if not artefact.locked:
        return "build", "not locked yet"
    if artefact.name in decisions.local:
        return "reuse", "the engine has it"
    if artefact.name in decisions.in_store:
        return "pull", "the store has it"
    if decisions.trouble:
        return "unknown", decisions.trouble.cause
    return "build", _what_changed(artefact, [inputs for name, inputs in decisions.earlier if name == artefact.name])


def _look_for_artefacts(plan: Plan, workspace: Workspace, store: str | None, decisions: Decisions) -> None:
    from concurrent.futures import ThreadPoolExecutor

    artefacts = workspace.engine.artefacts
    stored = artefacts.local()
    decisions.earlier = [(found.name, found.inputs) for found in stored]
    present = {(found.name, found.key) for found in stored}
    decisions.local = {name for name, artefact in plan.artefacts.items() if (name, artefact.key) in present}
    if store:
        locked = [artefact for artefact in plan.parts.values() if artefact.locked]
        with ThreadPoolExecutor(_LOOK_UPS_AT_ONCE) as pool:
            answers = pool.map(lambda artefact: artefacts.is_in_store(store, artefact.name, artefact.key), locked)
            decisions.in_store = {artefact.name for artefact, found in zip(locked, answers, strict=True) if found}


def _what_changed(artefact: Artefact, earlier: list[dict[str, str]]) -> str:
    """The inputs that differ from those of the earlier build with the fewest differences."""
    differences = [
        [name for name in artefact.inputs | inputs if artefact.inputs.get(name) != inputs.get(name)]
        for inputs in earlier
    ]
    changed = min(differences, key=len, default=None)
    return f"{', '.join(changed)} changed" if changed else "not built yet"
