"""The team's store. Its troubles are warnings, because a build can do without it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from imgbuild.engine.artefacts import Artefacts
from imgbuild.engine.connection import stored_login
from imgbuild.engine.transfers import LookUp, RegistryError
from imgbuild.errors import FailedError, HostError, UsageError
from imgbuild.network.site import Site
from imgbuild.pipeline.decisions import Decisions
from imgbuild.pipeline.watcher import Watcher
from imgbuild.plan.artefact import Artefact
from imgbuild.references import registry_of
from imgbuild.reports.matrix import Action

_MOST_FAILURES_IN_A_ROW = 2


class UnusableCopyError(Exception):
    """The store's copy of an artefact cannot be had, or is not what its key says."""


@dataclass
class TeamStore:
    artefacts: Artefacts
    site: Site
    decisions: Decisions
    watcher: Watcher
    look_up: LookUp
    _pulled: set[str] = field(default_factory=set)
    _pushed: set[str] = field(default_factory=set)
    _unpushed: dict[str, Artefact] = field(default_factory=dict)
    _failures_in_a_row: int = 0
    _refused_login: dict[str, str] | None = None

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
        """One layer may time out where others pass. But a store that is down, or refuses the login, is left alone."""
        assert self.site.store
        if artefact.name in self._pulled:  # another builder has made it, straight into the store
            return
        self._unpushed[artefact.name], login = artefact, self._login()
        if login == self._refused_login or self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            return
        try:
            self.artefacts.push(self.site.store, artefact.name, artefact.key, self.look_up)
        except HostError as error:
            self._note_failure(error, login)
        else:
            self._failures_in_a_row = 0
            self._pushed.add(artefact.name)
            del self._unpushed[artefact.name]
            self.watcher.note(f"{artefact.name}: pushed to {self.site.store}")

    def push_what_was_refused(self) -> None:
        """At the end of a build, by when the user may have logged in again."""
        for artefact in list(self._unpushed.values()) if self._refused_login is not None else ():
            self.push(artefact)

    def _note_failure(self, error: HostError, login: dict[str, str]) -> None:
        if isinstance(error, RegistryError) and error.refused:
            is_news, self._refused_login = login != self._refused_login, login
            outlook = "; nothing more is pushed unless you log in again, which you can do during this build"
        else:
            self._failures_in_a_row += 1
            is_news = self._failures_in_a_row <= _MOST_FAILURES_IN_A_ROW
            outlook = "; nothing more is pushed in this run" * (self._failures_in_a_row == _MOST_FAILURES_IN_A_ROW)
        if is_news:
            self.watcher.warn(error.cause + outlook)

    def _login(self) -> dict[str, str]:
        with suppress(HostError):
            return stored_login(registry_of(self.site.store or ""))
        return {}

    def require_all_pushed(self) -> None:
        if self._unpushed:
            raise HostError(
                f"not pushed to {self.site.store}: {', '.join(sorted(self._unpushed))}",
                remedy="The engine keeps them. Run this again once the store takes pushes.",
            )
