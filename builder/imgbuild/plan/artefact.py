"""One keyed piece of an image."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from imgbuild.digests import digest, file_sha256
from imgbuild.files import DOCKERFILES
from imgbuild.matrix.component import Build

PACKAGE_INDEX = "the package index"
BASE_APT = "the base's apt repositories"


@dataclass(frozen=True)
class Artefact:
    name: str
    inputs: dict[str, str]  # all that decides its content, by a name fit for "... changed"
    stages: str  # its part of the Dockerfile
    target: str
    locked: bool
    needs: tuple[str, ...] = ()
    files: dict[str, str | Path] = field(default_factory=dict)  # its part of the build context
    downloads_from: tuple[str, ...] = ()  # URLs, PACKAGE_INDEX and BASE_APT
    build: Build | None = None  # set for a component

    @cached_property
    def key(self) -> str:
        return digest(self.inputs)

    @property
    def argument(self) -> str:
        return argument_for(self.name)

    @property
    def compiles(self) -> bool:
        return self.build is not None and self.build.compiles != "nothing"


def argument_for(name: str) -> str:
    """The ARG through which later stages name this artefact: its own stage, or a stored image."""
    return "FROM_" + name.upper().replace("-", "_").replace(".", "__")


def steps_digest(*names: str) -> str:
    """Of the programs in dockerfiles/steps that shape an artefact. Those that only fetch are left out."""
    return digest([file_sha256(DOCKERFILES / "steps" / name) for name in names])
