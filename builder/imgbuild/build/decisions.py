"""Whether each artefact is built, reused or pulled, and why."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal

from imgbuild.engine import registry, store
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
    trouble: HostError | None = None  # why the engine or the store could not be asked


def decide(plan: Plan, shared_store: str | None, *, rebuild: Collection[str] = ()) -> Decisions:
    artefacts = plan.artefacts | {plan.image.name: plan.image}
    for name in set(rebuild) - artefacts.keys():
        raise unknown("artefact", name, artefacts, place="--rebuild")
    decisions = Decisions()
    stored: list[store.Stored] = []
    try:
        stored = store.local_artefacts()
        present = {found.reference for found in stored}
        decisions.local = {name for name, one in artefacts.items() if store.local_reference(name, one.key) in present}
        if shared_store:
            decisions.in_store = _in_store(shared_store, [one for one in plan.artefacts.values() if one.locked])
    except HostError as error:
        decisions.trouble = error

    forced = set(rebuild)
    for name, artefact in artefacts.items():
        # What is layered on a rebuilt artefact would keep its old bytes. A component's wheels keep none.
        if artefact.build is None and forced & set(artefact.needs):
            forced.add(name)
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
            reason = _what_changed(artefact, stored)
        decisions.by_name[name] = Decision(name, artefact.key, action, reason)
    return decisions


def _in_store(shared_store: str, artefacts: list[Artefact]) -> set[str]:
    references = [store.remote_reference(shared_store, artefact.name, artefact.key) for artefact in artefacts]
    with ThreadPoolExecutor(8) as pool:
        digests = list(pool.map(registry.digest_of, references))
    return {artefact.name for artefact, digest in zip(artefacts, digests, strict=True) if digest}


def _what_changed(artefact: Artefact, stored: list[store.Stored]) -> str:
    """Compared with the most alike of its earlier builds."""
    differences = [
        [name for name in artefact.inputs | earlier.inputs if artefact.inputs.get(name) != earlier.inputs.get(name)]
        for earlier in stored
        if earlier.name == artefact.name
    ]
    changed = min(differences, key=len, default=None)
    return f"{', '.join(changed)} changed" if changed else "not built yet"
