"""How a build tells of itself. The command line decides how that looks."""

from typing import Protocol

from imgbuild.pipeline.pace import Headway


class Watcher(Protocol):
    """Called from any thread."""

    def state(self, name: str, state: str, *, finished: bool = False) -> None:
        """An artefact has reached a new stage."""

    def activity(self, name: str, line: str) -> None:
        """The latest line of an artefact's log."""

    def advance(self, name: str, headway: Headway) -> None:
        """How far its compile has come."""

    def note(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...
