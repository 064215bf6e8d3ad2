"""What there is to do for a plan, as a graph of tasks. Nothing here has a side effect."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Literal, NamedTuple

from imgbuild.plan.artefact import Artefact
from imgbuild.reports.matrix import Action

Verb = Literal[
    "pull",
    "fetch",  # gets an artefact's sources and packages, and applies its patches
    "build",  # makes an artefact that needs no compiler, on the local engine
    "compile",  # makes one that takes a builder for itself
    "test",  # tries the image with the components that are there so far
    "push",
]


class Task(NamedTuple):
    verb: Verb
    artefact: str = ""  # for a test, the one that has just been compiled


FIRST_TEST = Task("test")


@dataclass(frozen=True)
class Conditions:
    needs: frozenset[Task] = frozenset()  # these must have succeeded
    after: frozenset[Task] = frozenset()  # these must have ended, well or badly
    weight: int = 0  # of the compiles that are ready, the heaviest starts first


Graph = dict[Task, Conditions]


def needed_for(goals: Iterable[str], artefacts: Mapping[str, Artefact], actions: Mapping[str, Action]) -> list[str]:
    """The goals, and all that building them takes. Each comes after those that it needs."""
    needed = set(goals)
    for name in reversed(list(artefacts)):
        if name in needed and actions[name] not in ("reuse", "pull"):
            needed.update(artefacts[name].needs)
    return [name for name in artefacts if name in needed]


def task_graph(
    artefacts: Mapping[str, Artefact],
    actions: Mapping[str, Action],
    *,
    to_push: Collection[str] = (),
    compiles_elsewhere: bool = False,
) -> Graph:
    """For the artefacts that have an action. All that is cheap, and so can fail cheaply, comes before any compile.

    `compiles_elsewhere` says that some builder gets what it needs from the store and not from the local engine.
    """
    getting = {name: Task(verb, name) for name, action in actions.items() if (verb := _verb(artefacts[name], action))}
    pushing = {name: Task("push", name) for name in to_push}
    has_compiles = any(task.verb == "compile" for task in getting.values())
    graph: Graph = {push: Conditions(needs=_of(getting, [name])) for name, push in pushing.items()}
    for name, task in getting.items():
        artefact = artefacts[name]
        if task.verb == "pull":
            # These hold the layers of the toolchain or the runtime. Pulled at once, those would be unpacked twice.
            below = artefact.needs[:1] if artefact.kind in ("tools", "foundation") else ()
            graph[task] = Conditions(after=_of(getting, below))
            continue
        needs = set(_of(getting, artefact.needs))
        from_store = pushing if compiles_elsewhere and artefact.compiles else {}
        if has_compiles and artefact.fetch_target:
            tools = [need for need in artefact.needs if artefacts[need].kind in ("tools", "downloads")]
            graph[Task("fetch", name)] = Conditions(needs=_of(getting, tools), after=_of(from_store, tools))
            needs.add(Task("fetch", name))
        if artefact.compiles:
            needs.add(FIRST_TEST)
        if artefact.compiles and artefact.kind != "share":
            graph[Task("test", name)] = Conditions(needs=frozenset([task]))
        graph[task] = Conditions(frozenset(needs), _of(from_store, artefact.needs), artefact.weight)
    if has_compiles:
        graph[FIRST_TEST] = _after_all_that_is_cheap(graph, artefacts)
    return graph


def build_levels(artefacts: Mapping[str, Artefact]) -> dict[str, int]:
    """For building each artefact in a job of its own: it needs only those of lower levels, counted from zero."""
    graph = task_graph(artefacts, dict.fromkeys(artefacts, "build"))
    making = {task for task in graph if task.verb in ("build", "compile")}
    levels: dict[str, int] = {}
    for task in TopologicalSorter({task: graph[task].needs & making for task in making}).static_order():
        levels[task.artefact] = max((levels[need.artefact] + 1 for need in graph[task].needs & making), default=0)
    return levels


def _verb(artefact: Artefact, action: Action) -> Verb | None:
    if action == "reuse":
        return None
    return "pull" if action == "pull" else "compile" if artefact.compiles else "build"


def _of(tasks: Mapping[str, Task], names: Iterable[str]) -> frozenset[Task]:
    return frozenset(tasks[name] for name in names if name in tasks)


def _after_all_that_is_cheap(graph: Graph, artefacts: Mapping[str, Artefact]) -> Conditions:
    """A component that fails to build stops only what needs it. Any other failure stops the compiles too."""
    waits = {task: conditions.needs | conditions.after for task, conditions in graph.items()}
    behind_a_compile = {FIRST_TEST}
    for task in TopologicalSorter(waits).static_order():
        if behind_a_compile & waits.get(task, frozenset()):
            behind_a_compile.add(task)
    cheap = {task for task in graph.keys() - behind_a_compile if task.verb != "push"}
    may_fail = {task for task in cheap if task.verb == "build" and artefacts[task.artefact].kind == "component"}
    return Conditions(needs=frozenset(cheap - may_fail), after=frozenset(may_fail))
