"""Gets every artefact that is needed. All that is cheap comes first, and then a builder compiles one at a time."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence, Set
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass

from imgbuild.engine.buildx import Builder
from imgbuild.errors import ImgbuildError
from imgbuild.pipeline import preflight
from imgbuild.pipeline.decisions import Action, Decisions
from imgbuild.pipeline.runner import CcacheCounts, Maker
from imgbuild.pipeline.store import Sharing
from imgbuild.plan.artefact import Artefact

_TO_BUILD = ("build", "unknown")


@dataclass
class Result:
    name: str
    key: str
    action: Action
    reason: str
    seconds: float = 0.0
    status: str = "not-run"  # then "done" or "failed"
    ccache: CcacheCounts | None = None
    builder: str | None = None
    log: str | None = None


class _BlockedError(Exception):
    """Something that this artefact needs has failed, and has its own error."""


def fetcher_among(compilers: Sequence[Builder]) -> Builder:
    """Where the sources of what compiles are fetched ahead. This machine's network may not reach them."""
    return next((builder for builder in compilers if builder.is_local), compilers[0])


class Schedule:
    def __init__(
        self,
        maker: Maker,
        decisions: Decisions,
        sharing: Sharing,
        local: Builder,
        compilers: Sequence[Builder],
        checkpoint: Callable[[Set[str]], None],
    ) -> None:
        """`checkpoint` is given the components that are there while some are still to compile. Its error stops them."""
        self._maker = maker
        self._watcher = maker.watcher
        self._decisions = decisions
        self._sharing = sharing
        self._local = local
        self._compilers = list(compilers)
        self._idle = list(compilers)
        self._waiting: list[str] = []
        self._has_compiles = False
        self._turns = threading.Condition()
        self._fetched: dict[str, Future[None]] = {}
        self._present: dict[str, Future[None]] = {}
        self._shared: dict[str, Future[None]] = {}
        self._checkpoint = checkpoint
        self._components: set[str] = set()  # those that the engine has
        self._gate = threading.Lock()  # no compile starts while it is held
        self._refusal: BaseException | None = None

    def run(self, artefacts: Sequence[Artefact], results: dict[str, Result]) -> None:
        """`artefacts` are in order of need. Once compiling has begun, one failure stops only what depends on it."""
        to_compile = [one for one in artefacts if one.compiles and results[one.name].action in _TO_BUILD]
        self._waiting = [one.name for one in sorted(to_compile, key=lambda one: -one.build.weight if one.build else 0)]
        self._has_compiles = bool(to_compile)
        pool = ThreadPoolExecutor(3 * len(artefacts))
        try:
            with self._gate:
                self._refusal = _BlockedError()  # it stands if this is interrupted
                for artefact in artefacts:
                    self._fetched[artefact.name] = pool.submit(self._fetch, artefact, results[artefact.name])
                    self._present[artefact.name] = pool.submit(self._get, artefact, results[artefact.name])
                    self._shared[artefact.name] = pool.submit(self._share, artefact, results[artefact.name])
                self._refusal = self._first_refusal(artefacts, results)
            wait([*self._present.values(), *self._shared.values()])
        except BaseException:
            self._maker.buildx.stop()
            raise
        finally:
            pool.shutdown(wait=False)
        errors = [*(done.exception() for done in self._present.values()), self._refusal]
        _raise_together([error for error in errors if error and not isinstance(error, _BlockedError)])

    def _first_refusal(self, artefacts: Sequence[Artefact], results: dict[str, Result]) -> BaseException | None:
        """Waits for all that needs no compile, and says why none may start."""
        if any(done.exception() for done in self._fetched.values()):
            return _BlockedError()
        to_compile = {one.name for one in artefacts if one.compiles and results[one.name].action in _TO_BUILD}
        if not to_compile:
            return None
        for artefact in artefacts:
            if artefact.name not in to_compile and artefact is not self._maker.plan.image:
                failed = self._present[artefact.name].exception()
                if failed and not artefact.build:
                    return _BlockedError()
                if artefact.build and not failed:
                    self._components.add(artefact.name)
        return self._refusal_at_checkpoint()

    def _refusal_at_checkpoint(self) -> ImgbuildError | None:
        try:
            self._checkpoint(frozenset(self._components))
        except ImgbuildError as error:
            return error
        return None

    def _fetch(self, artefact: Artefact, result: Result) -> None:
        """Pulls an artefact. Or else, ahead of any compile, gets its sources and packages and applies its patches."""
        if result.action == "pull":
            self._pull(artefact, result)
        if result.action not in _TO_BUILD:
            return
        result.action = "build"
        if self._has_compiles and (artefact.build or artefact is self._maker.plan.image):
            builder = fetcher_among(self._compilers) if artefact.compiles else self._local
            self._wait_for(["build-tools"], self._present if builder.is_local else self._shared)
            result.log = str(self._maker.log_path(artefact))
            with self._timed(result, "fetching"):
                self._maker.prepare(artefact, builder)
            self._watcher.state(artefact.name, "waiting")

    def _get(self, artefact: Artefact, result: Result) -> None:
        name = artefact.name
        try:
            self._fetched[name].result()
            if result.action == "build":
                self._build(artefact, result)
        except _BlockedError:
            self._watcher.state(name, "not run", finished=True)
            raise
        except BaseException:
            result.status = "failed"
            self._watcher.state(name, "failed", finished=True)
            raise
        finally:
            self._leave_queue(name)
        result.status = "done"
        self._watcher.state(name, {"build": "built", "pull": "pulled"}.get(result.action, "reused"), finished=True)

    def _pull(self, artefact: Artefact, result: Result) -> None:
        """A copy that cannot be used is left to be built."""
        if artefact.name == "build-tools" and "toolchain" in self._present:
            wait([self._present["toolchain"]])  # pulled at once, the layers that they share are unpacked twice
        with self._timed(result, "pulling"):
            if self._sharing.pull(artefact):
                return
            result.action, result.reason = "build", "the store's copy could not be used"
            preflight.raise_together(preflight.missing_base(self._maker.plan, [artefact]))
            for need in set(artefact.needs) - self._present.keys() - self._decisions.local:
                self._sharing.collect(self._maker.plan.artefacts[need])

    def _build(self, artefact: Artefact, result: Result) -> None:
        result.log = str(self._maker.log_path(artefact))
        self._wait_for(artefact.needs, self._present)
        if not artefact.compiles:
            with self._timed(result, "building"):
                self._maker.build(artefact, self._local)
            return
        if not all(builder.is_local for builder in self._compilers):
            self._wait_for(artefact.needs, self._shared)
        with self._turn(artefact.name) as builder:
            with self._gate:
                if self._refusal:
                    raise _BlockedError
            with self._timed(result, "compiling"):
                result.builder = builder.name
                result.ccache = self._maker.build(artefact, builder)
            if not builder.is_local:
                with self._timed(result, "pulling"):
                    self._sharing.collect(artefact)
            self._after_compile(artefact)

    def _after_compile(self, artefact: Artefact) -> None:
        with self._gate:
            self._components.add(artefact.name)
            others_compile = len(self._idle) + 1 < len(self._compilers)
            if not self._refusal and (self._waiting or others_compile):
                self._watcher.state(artefact.name, "compiled")
                self._refusal = self._refusal_at_checkpoint()
                if self._refusal and others_compile:
                    self._watcher.warn(f"{self._refusal}\nThe compiles that have begun go on, and are kept.")

    def _share(self, artefact: Artefact, result: Result) -> None:
        self._wait_for([artefact.name], self._present)
        built_here = result.action == "build" and result.builder in (None, self._local.name)
        only_here = result.action == "reuse" and artefact.name not in self._decisions.in_store
        if artefact is not self._maker.plan.image and (built_here or only_here):
            self._sharing.push(artefact)

    @staticmethod
    def _wait_for(names: Sequence[str], futures: dict[str, Future[None]]) -> None:
        for name in names:
            if name in futures and futures[name].exception():
                raise _BlockedError

    @contextmanager
    def _turn(self, name: str) -> Iterator[Builder]:
        """The heaviest component that waits takes the next idle builder."""
        with self._turns:
            if name not in self._waiting:
                self._waiting.append(name)
            if not (self._idle and self._waiting[0] == name):
                self._watcher.state(name, "waiting for a builder")
            self._turns.wait_for(lambda: self._idle and self._waiting[0] == name)
            builder = self._idle.pop(0)
            self._leave_queue(name)
        try:
            yield builder
        finally:
            with self._turns:
                self._idle.append(builder)
                self._turns.notify_all()

    def _leave_queue(self, name: str) -> None:
        with self._turns:
            self._waiting = [other for other in self._waiting if other != name]
            self._turns.notify_all()

    @contextmanager
    def _timed(self, result: Result, state: str) -> Iterator[None]:
        self._watcher.state(result.name, state)
        started = time.monotonic()
        try:
            yield
        finally:
            result.seconds = round(result.seconds + time.monotonic() - started, 2)


def _raise_together(errors: list[BaseException]) -> None:
    for error in errors:
        if not isinstance(error, ImgbuildError):
            raise error
    if errors:
        first = errors[0]
        assert isinstance(first, ImgbuildError)
        first.remedy = "\n".join([first.remedy, *(f"\n{other}" for other in errors[1:])])
        raise first
