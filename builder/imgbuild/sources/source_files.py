"""The few files of a source that are read before it is built, wherever the source lies."""

import posixpath
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from imgbuild.errors import UsageError


class _Table(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _Project(_Table):
    name: str | None = None
    version: str | None = None
    dependencies: list[str] | None = None
    extras: dict[str, Any] = Field({}, alias="optional-dependencies")


class _BuildSystem(_Table):
    requires: list[str] = ["setuptools", "wheel"]


class Pyproject(_Table):
    project: _Project = Field(default_factory=lambda: _Project.model_validate({}))
    build_system: _BuildSystem = Field(default_factory=_BuildSystem, alias="build-system")


@dataclass(frozen=True)
class SourceFiles:
    read_bytes: Callable[[str], bytes | None]  # None where there is no such file
    place: str

    def place_of(self, path: str) -> str:
        return f"{self.place}: {posixpath.normpath(path)}"

    def read(self, path: str) -> str | None:
        """A byte that is not UTF-8 does no harm in a comment, and is refused with its line anywhere else."""
        content = self.read_bytes(path)
        if content and b"\0" in content:
            raise UsageError("is not UTF-8 text", place=self.place_of(path), remedy="Save it as UTF-8.")
        return None if content is None else content.decode("utf-8-sig", errors="replace")

    def require(self, path: str) -> str:
        if (text := self.read(path)) is None:
            raise UsageError(f"holds no file {path}", place=self.place, remedy="Correct the path in the component.")
        return text

    def pyproject(self, folder: str) -> Pyproject:
        path = posixpath.join(folder, "pyproject.toml")
        try:
            return Pyproject.model_validate(tomllib.loads(self.read(path) or ""))
        except ValidationError as error:
            problem = error.errors()[0]
            cause = f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].partition(' or instance of')[0]}"
        except (ValueError, RecursionError) as error:
            cause = str(error)
        raise UsageError(f"is not valid: {cause}", place=self.place_of(path), remedy="Correct it in the source.")
