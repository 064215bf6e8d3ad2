"""One keyed piece of an image."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from imgbuild.digests import digest
from imgbuild.sources.base import Host
from imgbuild.sources.folder.source import FolderSource

Kind = Literal["toolchain", "tools", "runtime", "downloads", "share", "component", "foundation", "image"]
Content = str | Path | FolderSource  # text, a file to copy, or a folder to copy


@dataclass(frozen=True)
class Artefact:
    name: str
    kind: Kind
    inputs: dict[str, str]  # all that decides its content. `plan` shows the names, as in "commit changed"
    stages: str  # its part of the Dockerfile
    target: str
    locked: bool
    needs: tuple[str, ...] = ()
    files: dict[str, Content] = field(default_factory=dict)  # its part of the build context
    hosts: tuple[Host, ...] = ()  # those that building it downloads from
    fetch_target: str | None = None  # a stage that does only the downloading and patching
    compiles: bool = False
    weight: int = 0
    warnings: tuple[str, ...] = ()  # about its source folder

    @cached_property
    def key(self) -> str:
        return digest(self.inputs)

    @property
    def is_part(self) -> bool:
        """Of the image. The others only help to build a component, and are in no key."""
        return self.kind not in ("downloads", "share", "image")

    @property
    def argument(self) -> str:
        return argument_for(self.name)


def argument_for(name: str, purpose: Literal["FROM", "REBUILT"] = "FROM") -> str:
    """An ARG of the Dockerfile.

    FROM is how later stages name the artefact: by its own stage, or by a stored image.
    REBUILT changes with each --rebuild, and so keeps BuildKit and uv from using what they made before it.
    """
    return f"{purpose}_" + name.upper().replace("-", "_").replace(".", "__")
