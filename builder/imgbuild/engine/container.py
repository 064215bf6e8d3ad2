"""A container to run commands in, whichever runtime gives it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

KEPT_BYTES = 4 << 20  # of a command's output


@dataclass(frozen=True)
class ContainerOptions:
    network: str = "none"
    variables: Mapping[str, str | None] = field(default_factory=dict, repr=False)  # None unsets the image's own
    volumes: Sequence[str] = ()  # each is SOURCE:TARGET[:ro]
    devices: Sequence[str] = ()  # each is SOURCE[:TARGET]
    groups: Sequence[int] = ()
    shm_size: str | None = None
    ulimits: Mapping[str, int] = field(default_factory=dict)
    security_options: Sequence[str] = ()


@dataclass(frozen=True)
class Completed:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def answer(self) -> Any:
        """The JSON object or list that it printed last, or None if it failed. An image's Python may print around it."""
        for line in () if self.exit_code else reversed(self.stdout.splitlines()):
            with suppress(ValueError, RecursionError):
                if line.startswith(("{", "[")):
                    return json.loads(line)
        return None


class Container(ABC):
    @abstractmethod
    def entrance(self, user: str = "") -> list[str]:
        """The words that make a command of this host run inside it."""

    @abstractmethod
    def execute(
        self,
        command: Sequence[str],
        *,
        variables: Mapping[str, str] | None = None,
        workdir: str | None = None,
        whole: bool = False,
    ) -> Completed:
        """Keeps only the end of a long output, unless it is wanted `whole`."""

    @abstractmethod
    def copy_in(self, sources: Mapping[str, Path]) -> None:
        """Copies files or folders to absolute paths."""

    @abstractmethod
    def read_file(self, path: str) -> bytes | None:
        """A small regular file's content, or None if there is none."""
