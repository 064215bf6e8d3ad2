"""One keyed piece of an image."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from imgbuild.digests import digest
from imgbuild.sources.base import Host

Kind = Literal["toolchain", "tools", "runtime", "component", "image"]


@dataclass(frozen=True)
class Artefact:
    name: str
    kind: Kind
    inputs: dict[str, str]  # all that decides its content. `plan` shows the names, as in "commit changed"
    stages: str  # its part of the Dockerfile
    target: str
    locked: bool
    needs: tuple[str, ...] = ()
    files: dict[str, str | Path] = field(default_factory=dict)  # its part of the build context
    hosts: tuple[Host, ...] = ()  # those that building it downloads from
    fetch_target: str | None = None  # a stage that does only the downloading and patching
    compiles: bool = False
    weight: int = 0

    @cached_property
    def key(self) -> str:
        return digest(self.inputs)

    @property
    def argument(self) -> str:
        return argument_for(self.name)


def argument_for(name: str) -> str:
    """The ARG through which later stages name this artefact: its own stage, or a stored image."""
    return "FROM_" + name.upper().replace("-", "_").replace(".", "__")
