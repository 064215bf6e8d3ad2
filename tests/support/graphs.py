"""Artefacts without a matrix, and stand-ins for the builder and the store, for testing how tasks are run."""

import threading
from pathlib import Path

from imgbuild.engine.buildx import Builder
from imgbuild.errors import FailedError
from imgbuild.network.site import Site
from imgbuild.pipeline.decisions import Decisions
from imgbuild.pipeline.execution import Builders, Execution
from imgbuild.pipeline.store import TeamStore
from imgbuild.plan.artefact import Artefact
from imgbuild.reports.build import ArtefactResult

LOCAL = Builder("local", (), is_local=True)
REMOTE = Builder("remote", ())
_PATIENCE_SECONDS = 20


def artefacts_of(needs=None, shares=0, packages=False, **weights):
    """A toolchain, its tools, these components and their image. A component of weight None compiles nothing."""

    def artefact(name, kind, *needed, **more):
        return Artefact(name, kind, {"name": name}, "", name, locked=True, needs=needed, **more)

    parts = [artefact("toolchain", "toolchain"), artefact("build-tools", "tools", "toolchain")]
    for name, weight in weights.items():
        below = ("build-tools", *(needs or {}).get(name, ()))
        build = {"compiles": weight is not None, "weight": weight or 0}
        own = [f"{name}.{number + 1}" for number in range(shares if build["compiles"] else 0)]
        parts += [artefact(share, "share", *below, **build) for share in own]
        parts.append(artefact(name, "component", *below, *own, fetch_target="fetch", **build))
    parts += [artefact("packages", "foundation", "toolchain", "build-tools")] if packages else []
    parts.append(artefact("image", "image", *(part.name for part in parts if part.kind != "share")))
    return {part.name: part for part in parts}


class FakeBuild:
    """Runs the real scheduler and store policy. `events` gets a line such as "build one" as each piece of work ends."""

    def __init__(self, artefacts, *, builders=(LOCAL,), store=None, read_only=False, in_store=(), **actions):
        self.events, self.warnings, self.states = [], [], []
        self.faults = {}  # an event -> the error that it ends in
        self.holds = {}  # an event -> another, which must have begun before it can end
        self.tested = []  # the components that each early test was given
        self.lost = set()  # builders that fail whatever they are given
        self.without = {}  # the shares that each build had to do without
        self._begun, self._changed = set(), threading.Condition()
        actions = dict.fromkeys(artefacts, "build") | {name.replace("_", "-"): one for name, one in actions.items()}
        self.results = {name: ArtefactResult(name, "key", actions[name], "") for name in artefacts}
        site = Site(store=store, store_read_only=read_only)
        self.store = TeamStore(self, site, Decisions(in_store=set(in_store)), self, None)
        builders = Builders(LOCAL, builders)
        self._execution = Execution(
            artefacts, self.results, self, self.store, builders, self, self._test, lambda _: None
        )

    def run(self, *goals):
        """Returns the error, if there is one. It runs in a thread, so that a deadlock fails the test."""
        errors = []

        def execute():
            try:
                self._execution.run(goals or ["image"])
            except Exception as error:
                errors.append(error)

        (thread := threading.Thread(target=execute, daemon=True)).start()
        thread.join(_PATIENCE_SECONDS)
        assert not thread.is_alive(), f"it hangs after {self.events}"
        return errors[0] if errors else None

    def of(self, verb):
        return [event.partition(" ")[2] for event in self.events if event.startswith(f"{verb} ")]

    def statuses(self, *names):
        return [self.results[name].status for name in names]

    def _happen(self, event):
        with self._changed:
            self._begun.add(event)
            self._changed.notify_all()
            assert self._changed.wait_for(lambda: self.holds.get(event, event) in self._begun, _PATIENCE_SECONDS / 2)
            self.events.append(event)
        if event in self.faults:
            raise self.faults[event]

    def _test(self, present):
        self.tested.append(sorted(present))
        self._happen(f"test {len(self.tested)}")

    # As the runner of builds.
    def log_path(self, artefact):
        return Path(f"{artefact.name}.log")

    def fetch(self, artefact, _builder):
        self._happen(f"fetch {artefact.name}")

    def answers(self, builder):
        return builder not in self.lost

    def build(self, artefact, builder, *, without):
        if builder in self.lost:
            raise FailedError("the connection broke")
        self.without[artefact.name] = without
        self._happen(f"{'compile' if artefact.compiles else 'build'} {artefact.name}")

    # As the engine's way to the store.
    def pull(self, _store, name, _key):
        self._happen(f"pull {name}")

    def push(self, _store, name, _key, _look_up):
        self._happen(f"push {name}")

    # As the watcher.
    def state(self, name, state, *, finished=False):
        self.states.append(f"{name}: {state}")

    def note(self, _text):
        pass

    def warn(self, text):
        self.warnings.append(text)
        self._happen("warning")
