"""Runs a graph of tasks. A failure stops only what needs the failed task, except that a failed test stops compiling."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter
from typing import Protocol

from imgbuild.engine.buildx import Builder
from imgbuild.errors import HostError
from imgbuild.pipeline.tasks import Graph, Task, Verb

MOST_LIGHT_TASKS = 6  # at once, besides the compiles. Each may run a docker and a buildx process


class BuilderLostError(HostError):
    """A compile has failed because its builder no longer answers."""


class Worker(Protocol):
    def perform(self, task: Task, builder: Builder | None) -> None:
        """Called in a thread of its own. Only a compile is given a builder."""

    def lacks_a_builder(self, task: Task) -> None: ...

    def moves_to_another_builder(self, task: Task, error: BuilderLostError) -> None: ...

    def refused_while_compiling(self, error: BaseException) -> None:
        """A test has failed, and the compiles that have begun go on."""


class Scheduler:
    """A builder compiles one thing at a time. Tests run one at a time, and no compile starts while one is due."""

    def __init__(self, worker: Worker, builders: Sequence[Builder]) -> None:
        self.errors: dict[Task, BaseException] = {}
        self._succeeded: set[Task] = set()
        self._worker = worker
        self._idle = list(builders)
        self._running: dict[Future[None], tuple[Task, Builder | None]] = {}
        self._told_to_wait: set[Task] = set()

    def run(self, graph: Graph) -> None:
        """It can be called again with a changed graph. A task that has ended is not repeated."""
        order = TopologicalSorter({task: conditions.needs | conditions.after for task, conditions in graph.items()})
        order.prepare()
        unfinished, ready = set(graph), list[Task]()
        pool = ThreadPoolExecutor(MOST_LIGHT_TASKS + len(self._idle))
        try:
            while order.is_active():
                ready += order.get_ready()
                ready.sort(key=lambda task: (-graph[task].weight, task))
                ended = [task for task in ready if self._is_skipped(task, graph, unfinished)]
                ready = [task for task in ready if task not in ended]
                if not ended:
                    for task in self._startable(list(ready)):
                        ready.remove(task)
                        builder = self._idle.pop(0) if task.verb == "compile" else None
                        self._running[pool.submit(self._worker.perform, task, builder)] = task, builder
                    for done in wait(self._running, return_when=FIRST_COMPLETED).done:
                        task, _ = self._running[done]
                        (ended if self._record(done) else ready).append(task)
                unfinished.difference_update(ended)
                order.done(*ended)
        finally:
            pool.shutdown(wait=False)  # after an interrupt, a thread may be in the middle of a transfer

    def _is_skipped(self, task: Task, graph: Graph, unfinished: set[Task]) -> bool:
        if task in self._succeeded or task in self.errors or not graph[task].needs <= self._succeeded:
            return True
        if task.verb in ("compile", "test") and any(failed.verb == "test" for failed in self.errors):
            return True
        # A test serves only to spare compiles. The finished image is tested in full.
        return task.verb == "test" and not any(other.verb == "compile" for other in unfinished)

    def _startable(self, ready: Sequence[Task]) -> Iterator[Task]:
        """The caller starts each before the next is chosen."""
        test_is_due = self._is_running("test") or any(task.verb == "test" for task in ready)
        for task in ready:
            if task.verb == "test" and self._is_running("test"):
                continue
            if task.verb != "compile":
                if sum(other.verb != "compile" for other, _ in self._running.values()) < MOST_LIGHT_TASKS:
                    yield task
            elif self._idle and not test_is_due:
                yield task
            elif not self._idle and task not in self._told_to_wait:
                self._told_to_wait.add(task)
                self._worker.lacks_a_builder(task)

    def _is_running(self, verb: Verb) -> bool:
        return any(task.verb == verb for task, _ in self._running.values())

    def _record(self, done: Future[None]) -> bool:
        """False if the task is to be tried again. A lost builder gets no more work, unless it is the last."""
        (task, builder), error = self._running.pop(done), done.exception()
        if isinstance(error, BuilderLostError) and (self._idle or self._is_running("compile")):
            self._worker.moves_to_another_builder(task, error)
            return False
        if builder:
            self._idle.append(builder)
        if error is None:
            self._succeeded.add(task)
        else:
            self.errors[task] = error
            if task.verb == "test" and self._is_running("compile"):
                self._worker.refused_while_compiling(error)
        return True
