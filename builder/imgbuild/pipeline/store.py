"""Moves artefacts to and from the team's store. Its troubles are warnings: a build can do without it."""

from dataclasses import dataclass, field

from imgbuild.engine import store
from imgbuild.engine.registry import RegistryError
from imgbuild.errors import FailedError, HostError
from imgbuild.pipeline.watcher import Watcher
from imgbuild.plan.artefact import Artefact


@dataclass
class Sharing:
    store: str | None
    writable: bool
    watcher: Watcher
    unpushed: list[str] = field(default_factory=list)

    def pull(self, artefact: Artefact) -> bool:
        try:
            self.collect(artefact)
        except (RegistryError, FailedError) as error:
            self.watcher.warn(f"{error.cause}; building it instead")
            return False
        return True

    def collect(self, artefact: Artefact) -> None:
        assert self.store
        store.pull(self.store, artefact.name, artefact.key)

    def push(self, artefact: Artefact) -> None:
        if not (self.store and self.writable):
            self.unpushed.append(artefact.name)
            return
        try:
            store.push(self.store, artefact.name, artefact.key)
        except HostError as error:
            if self.writable:
                self.watcher.warn(f"{error.cause}; nothing more is pushed in this run")
            self.writable = False
            self.unpushed.append(artefact.name)
        else:
            self.watcher.note(f"{artefact.name}: pushed to {self.store}")
