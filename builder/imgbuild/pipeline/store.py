"""The team's store. Its troubles are warnings, because a build can do without it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from imgbuild.engine.artefacts import Artefacts
from imgbuild.engine.transfers import RegistryError
from imgbuild.errors import FailedError, HostError, UsageError
from imgbuild.network.site import Site
from imgbuild.pipeline.decisions import Decisions
from imgbuild.pipeline.watcher import Watcher
from imgbuild.plan.artefact import Artefact
from imgbuild.reports.matrix import Action


class UnusableCopyError(Exception):
    """The store's copy of an artefact cannot be had, or is not what its key says."""


@dataclass
class TeamStore:
    artefacts: Artefacts
    site: Site
    decisions: Decisions
    watcher: Watcher
    _pulled: set[str] = field(default_factory=set)
    _pushed: set[str] = field(default_factory=set)
    _unpushed: list[str] = field(default_factory=list)

    @property
    def is_writable(self) -> bool:
        trouble = self.decisions.trouble
        # Some registries refuse a look-up until the first push has made the repository.
        answers = trouble is None or (isinstance(trouble, RegistryError) and trouble.refused)
        return bool(self.site.store) and not self.site.store_read_only and answers

    def require_writable(self, reason: str) -> None:
        if not self.is_writable:
            is_troubled = self.site.store and not self.site.store_read_only
            raise (HostError if is_troubled else UsageError)(reason, remedy="Pass a --store that you can push to.")

    def lacking(self, artefacts: Mapping[str, Artefact], actions: Mapping[str, Action]) -> list[str]:
        """What to push: all that is built, and all that only the local engine has. The image is not stored."""
        return [
            name
            for name, action in actions.items()
            if self.is_writable
            and artefacts[name].kind != "image"
            and (action == "build" or name not in self.decisions.in_store)
        ]

    def has(self, name: str) -> bool:
        return name in self.decisions.in_store | self._pulled | self._pushed

    def pull(self, artefact: Artefact) -> None:
        assert self.site.store
        self.artefacts.pull(self.site.store, artefact.name, artefact.key)
        self._pulled.add(artefact.name)

    def pull_or_give_up(self, artefact: Artefact) -> None:
        try:
            self.pull(artefact)
        except (RegistryError, FailedError) as error:
            self.watcher.warn(f"{error.cause}; building it instead")
            raise UnusableCopyError from error

    def push(self, artefact: Artefact) -> None:
        """After one push has failed no other is tried, so that a store which is down delays the build only once."""
        assert self.site.store
        if artefact.name in self._pulled:  # another builder has made it, straight into the store
            return
        if self._unpushed:
            self._unpushed.append(artefact.name)
            return
        try:
            self.artefacts.push(self.site.store, artefact.name, artefact.key)
        except HostError as error:
            self._unpushed.append(artefact.name)
            if self._unpushed[0] == artefact.name:
                self.watcher.warn(f"{error.cause}; nothing more is pushed in this run")
        else:
            self._pushed.add(artefact.name)
            self.watcher.note(f"{artefact.name}: pushed to {self.site.store}")

    def require_all_pushed(self) -> None:
        if self._unpushed:
            raise HostError(
                f"not pushed to {self.site.store}: {', '.join(sorted(self._unpushed))}",
                remedy="The engine keeps them. Run this again once the store takes pushes.",
            )
