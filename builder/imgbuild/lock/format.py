"""The lock file: JSON, with a section for each stack and toolchain and a named slot for each thing resolved."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from packaging.requirements import Requirement
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from imgbuild.documents.yaml_tree import read_text
from imgbuild.errors import UsageError
from imgbuild.files import write_atomically
from imgbuild.matrix import values as v

SCHEMA = 1
MAX_LOCK_BYTES = 64 * 1024 * 1024

_Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
_Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]
_Version = Annotated[str, Field(pattern=r"^\w[\w.+!-]*$")]
_Requirement = Annotated[v.Line, AfterValidator(lambda text: str(Requirement(text)))]


class LockModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def as_json(self) -> dict[str, Any]:
        """Without defaults, so that a field added later changes no stored digest."""
        return self.model_dump(mode="json", exclude_defaults=True)


class Metadata(LockModel):
    """What a source says of itself."""

    version: _Version | None = None
    requires: tuple[_Requirement, ...] = ()
    build_requires: tuple[_Requirement, ...] = ()


class _Entry(LockModel):
    request: str  # a digest of what was asked for; an entry serves only the same request


class Submodule(LockModel):
    repository: str
    commit: _Commit


class GitEntry(_Entry):
    kind: Literal["git"]
    repository: str
    pin: str
    commit: _Commit
    submodules: dict[str, Submodule] = {}
    metadata: Metadata | None = None


class FileEntry(_Entry):
    kind: Literal["file"]
    filename: Annotated[str, Field(pattern=r"^\w[\w.+!-]*$")]
    sha256: _Sha256
    metadata: Metadata | None = None


class ImageEntry(_Entry):
    kind: Literal["image"]
    pin: str
    digest: Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
    local: bool = False  # no registry has it; the digest is of its layers
    holds: dict[v.Distribution, _Version] = {}


class Package(LockModel):
    version: _Version
    sha256: tuple[_Sha256, ...]


class ClosureEntry(_Entry):
    kind: Literal["python"]
    packages: dict[v.Distribution, Package]

    @property
    def versions(self) -> dict[str, str]:
        return {name: package.version for name, package in self.packages.items()}


Entry = Annotated[GitEntry | FileEntry | ImageEntry | ClosureEntry, Field(discriminator="kind")]
Section = dict[str, Entry]
Lock = dict[str, Section]  # by STACK/TOOLCHAIN


class _LockFile(LockModel):
    schema_version: int = Field(alias="schema")
    stacks: Lock


def read_lock(path: Path) -> Lock:
    if not path.exists():
        return {}
    text = read_text(path, MAX_LOCK_BYTES)
    remedy = "Restore it from version control, or delete it and run `imgbuild lock`."
    try:
        tree = json.loads(text)
    except (ValueError, RecursionError) as error:
        if "\n<<<<<<< " in f"\n{text}":
            place = f"{path}:{_line_of(text, '<<<<<<< ')}"
            remedy = "Take either side whole, then run `imgbuild lock`."
            raise UsageError("holds a merge conflict", place=place, remedy=remedy) from error
        place = f"{path}:{getattr(error, 'lineno', 1)}"
        raise UsageError(f"is damaged: {getattr(error, 'msg', error)}", place=place, remedy=remedy) from error
    if isinstance(tree, dict) and isinstance(schema := tree.get("schema"), int) and schema > SCHEMA:
        place = f"{path}:{_line_of(text, 'schema')}"
        raise UsageError(f"schema {schema} is newer than this imgbuild", place=place, remedy="Upgrade imgbuild.")
    try:
        return _LockFile.model_validate(tree).stacks
    except ValidationError as error:
        problem = error.errors()[0]
        keys = [str(key) for key in problem["loc"]]
        place = f"{path}:{_line_of(text, *(f'{json.dumps(key)}:' for key in keys))}"
        raise UsageError(f"is damaged: {'.'.join(keys)}: {problem['msg']}", place=place, remedy=remedy) from error


def section_as_json(section: Section) -> dict[str, Any]:
    return {slot: entry.as_json() for slot, entry in sorted(section.items())}


def write_lock(path: Path, lock: Lock) -> None:
    stacks = {label: section_as_json(section) for label, section in lock.items()}
    write_atomically(path, json.dumps({"schema": SCHEMA, "stacks": stacks}, indent=1, sort_keys=True) + "\n")


def _line_of(text: str, *landmarks: str) -> int:
    """The line reached by finding each landmark after the one before."""
    position = 0
    for landmark in landmarks:
        position = max(position, text.find(landmark, position))
    return text.count("\n", 0, position) + 1
