"""Gets every artefact that a build needs: performs the tasks, and keeps each artefact's result."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field

from imgbuild.engine.buildx import Builder
from imgbuild.errors import HostError, ImgbuildError
from imgbuild.pipeline.runner import BuildRunner, UnfinishedShareError
from imgbuild.pipeline.scheduler import BuilderLostError, Scheduler
from imgbuild.pipeline.store import TeamStore, UnusableCopyError
from imgbuild.pipeline.tasks import Graph, Task, needed_for, task_graph
from imgbuild.pipeline.watcher import Watcher
from imgbuild.plan.artefact import Artefact
from imgbuild.reports.build import ArtefactResult


@dataclass(frozen=True)
class Builders:
    local: Builder
    compilers: Sequence[Builder]

    @property
    def any_elsewhere(self) -> bool:
        return not all(builder.is_local for builder in self.compilers)

    @property
    def fetcher(self) -> Builder:
        """Fetches the sources of what compiles. This machine's own network may not reach them."""
        return next((builder for builder in self.compilers if builder.is_local), self.compilers[0])


@dataclass
class Execution:
    artefacts: Mapping[str, Artefact]
    results: Mapping[str, ArtefactResult]
    runner: BuildRunner
    store: TeamStore
    builders: Builders
    watcher: Watcher
    test: Callable[[Set[str]], None]  # is given the components that are there; its error stops the compiles
    before_building_instead: Callable[[Artefact], None]  # of pulling it; its error stops the build
    _goals: set[str] = field(default_factory=set)

    def run(self, goals: Collection[str]) -> None:
        self._goals = set(goals)
        scheduler = Scheduler(self, self.builders.compilers)
        while True:
            scheduler.run(graph := self._graph(goals))
            unusable = [task for task, error in scheduler.errors.items() if isinstance(error, UnusableCopyError)]
            if not unusable:
                break
            for task in unusable:
                del scheduler.errors[task]
                self._build_instead(task.artefact)
        for name in self._needed(goals):
            if self.results[name].status == "not-run":
                self.watcher.state(name, "not run", finished=True)
        _raise_as_one([scheduler.errors[task] for task in graph if task in scheduler.errors])

    def perform(self, task: Task, builder: Builder | None) -> None:
        if task.verb == "test":
            done = (name for name, result in self.results.items() if result.status == "done")
            self.test({name for name in done if self.artefacts[name].kind == "component"})
        elif task.verb == "push":
            if self.results[task.artefact].status == "done":  # a lost share is not
                self.store.push(self.artefacts[task.artefact])
        elif task.verb == "pull":
            self._pull(self.artefacts[task.artefact])
        elif task.verb == "fetch":
            self._fetch(self.artefacts[task.artefact])
        elif builder:
            self._compile(self.artefacts[task.artefact], builder)
        else:
            self._build(self.artefacts[task.artefact], self.builders.local)

    def lacks_a_builder(self, task: Task) -> None:
        self.watcher.state(task.artefact, "waiting for a builder")

    def moves_to_another_builder(self, task: Task, error: BuilderLostError) -> None:
        self.results[task.artefact].status = "not-run"
        self.watcher.warn(f"{error.cause}, so {task.artefact} goes to another")

    def refused_while_compiling(self, error: BaseException) -> None:
        self.watcher.warn(f"{error}\nThe compiles that have begun go on, and are kept.")

    def _needed(self, goals: Collection[str]) -> list[str]:
        return needed_for(goals, self.artefacts, {name: result.action for name, result in self.results.items()})

    def _graph(self, goals: Collection[str]) -> Graph:
        needed = {name: self.results[name] for name in self._needed(goals)}
        for name, result in needed.items():
            if result.action == "unknown":
                result.action = "build"
            elif result.action == "reuse" and result.status != "done":
                self._finish(name, "reused")
        actions = {name: result.action for name, result in needed.items()}
        to_push = self.store.lacking(self.artefacts, actions)
        return task_graph(self.artefacts, actions, to_push=to_push, compiles_elsewhere=self.builders.any_elsewhere)

    def _build_instead(self, name: str) -> None:
        result = self.results[name]
        result.action, result.reason = "build", "the store's copy could not be used"
        with self._working_on(name, "waiting"):
            self.before_building_instead(self.artefacts[name])

    def _pull(self, artefact: Artefact) -> None:
        with self._working_on(artefact.name, "pulling"):
            self.store.pull_or_give_up(artefact)
        self._finish(artefact.name, "pulled")

    def _fetch(self, artefact: Artefact) -> None:
        with self._working_on(artefact.name, "fetching") as result:
            result.log = str(self.runner.log_path(artefact))
            self.runner.fetch(artefact, self.builders.fetcher if artefact.compiles else self.builders.local)
        self.watcher.state(artefact.name, "waiting")

    def _compile(self, artefact: Artefact, builder: Builder) -> None:
        try:
            self._build(artefact, builder)
        except ImgbuildError as error:
            if not self.runner.answers(builder):
                raise BuilderLostError(f"the builder '{builder.name}' no longer answers", remedy=str(error)) from error
            is_dispensable = artefact.kind == "share" and artefact.name not in self._goals
            if not (is_dispensable and isinstance(error, HostError | UnfinishedShareError)):
                raise
            self.watcher.warn(f"{error}\nThis share is lost, so the last build compiles its sources.")

    def _missing_shares(self, artefact: Artefact, builder: Builder) -> list[str]:
        return [
            name
            for name in artefact.needs
            if self.artefacts[name].kind == "share"
            and not (self.results[name].status == "done" and (builder.is_local or self.store.has(name)))
        ]

    def _build(self, artefact: Artefact, builder: Builder) -> None:
        with self._working_on(artefact.name, "compiling" if artefact.compiles else "building") as result:
            result.log = str(self.runner.log_path(artefact))
            result.builder = builder.name if artefact.compiles else None
            result.ccache = self.runner.build(artefact, builder, without=self._missing_shares(artefact, builder))
        if not builder.is_local:
            with self._working_on(artefact.name, "pulling"):
                self.store.pull(artefact)
        self._finish(artefact.name, "built")

    def _finish(self, name: str, state: str) -> None:
        self.results[name].status = "done"
        self.watcher.state(name, state, finished=True)

    @contextmanager
    def _working_on(self, name: str, state: str) -> Iterator[ArtefactResult]:
        """Adds the time to the artefact's result, and records an error as its failure."""
        result, started = self.results[name], time.monotonic()
        self.watcher.state(name, state)
        try:
            yield result
        except UnusableCopyError:
            raise
        except BaseException:
            result.status = "failed"
            self.watcher.state(name, "failed", finished=True)
            raise
        finally:
            result.seconds = round(result.seconds + time.monotonic() - started, 2)


def _raise_as_one(errors: Sequence[BaseException]) -> None:
    """The first decides the exit code, and the others follow in its text. An unexpected error goes before them all."""
    known = [error for error in errors if isinstance(error, ImgbuildError)]
    if unexpected := [error for error in errors if error not in known]:
        raise unexpected[0]
    if known:
        first, *others = known
        first.remedy = "\n\n".join([first.remedy, *map(str, others)])
        raise first
