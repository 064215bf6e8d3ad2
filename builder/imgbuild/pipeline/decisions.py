"""Whether each artefact is built, reused or pulled, and why."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal

from imgbuild.errors import HostError, unknown
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.plan import Plan

Action = Literal["build", "reuse", "pull", "unknown"]


@dataclass(frozen=True)
class Decision:
    name: str
    key: str
    action: Action
    reason: str


@dataclass
class Decisions:
    by_name: dict[str, Decision] = field(default_factory=dict)  # the image's too
    local: set[str] = field(default_factory=set)
    in_store: set[str] = field(default_factory=set)
    earlier: list[tuple[str, dict[str, str]]] = field(default_factory=list)  # what the engine has: names and inputs
    outdated: set[str] = field(default_factory=set)  # layered on an artefact that is rebuilt under the same key
    trouble: HostError | None = None  # why the engine or the store could not be asked


def decide(plan: Plan, shared_store: str | None, *, rebuild: Collection[str] = ()) -> Decisions:
    artefacts = plan.artefacts | {plan.image.name: plan.image}
    for name in set(rebuild) - artefacts.keys():
        raise unknown("artefact", name, artefacts, place="--rebuild")
    decisions = Decisions()
    if plan.artefacts["toolchain"].locked:  # otherwise no key is final, and there is nothing to look for
        try:
            _look_in_stores(plan, shared_store, decisions)
        except HostError as error:
            decisions.trouble = error

    forced = set(rebuild)
    for name, artefact in artefacts.items():
        # What is layered on a rebuilt artefact would keep its old bytes. A component's wheels keep none.
        if artefact.build is None and forced & set(artefact.needs):
            forced.add(name)
            decisions.outdated.add(name)
        action: Action = "build"
        if name in forced:
            reason = "a rebuild was asked for"
        elif not artefact.locked:
            reason = "not locked yet"
        elif name in decisions.local:
            action, reason = "reuse", "the engine has it"
        elif name in decisions.in_store:
            action, reason = "pull", "the store has it"
        elif decisions.trouble:
            action, reason = "unknown", decisions.trouble.cause
        else:
            reason = _what_changed(artefact, [inputs for other, inputs in decisions.earlier if other == name])
        decisions.by_name[name] = Decision(name, artefact.key, action, reason)
    return decisions


def _look_in_stores(plan: Plan, shared_store: str | None, decisions: Decisions) -> None:
    from imgbuild.engine import registry, store  # the Docker SDK takes a tenth of a second to import

    stored = store.local_artefacts()
    decisions.earlier = [(found.name, found.inputs) for found in stored]
    present = {(found.name, found.key) for found in stored}
    decisions.local = {one.name for one in (*plan.artefacts.values(), plan.image) if (one.name, one.key) in present}
    if shared_store:
        locked = [one for one in plan.artefacts.values() if one.locked]
        with ThreadPoolExecutor(8) as pool:
            found = pool.map(
                lambda one: registry.digest_of(store.remote_reference(shared_store, one.name, one.key)), locked
            )
            decisions.in_store = {one.name for one, digest in zip(locked, found, strict=True) if digest}


def _what_changed(artefact: Artefact, earlier: list[dict[str, str]]) -> str:
    """Compared with the most alike of its earlier builds."""
    differences = [
        [name for name in artefact.inputs | inputs if artefact.inputs.get(name) != inputs.get(name)]
        for inputs in earlier
    ]
    changed = min(differences, key=len, default=None)
    return f"{', '.join(changed)} changed" if changed else "not built yet"
