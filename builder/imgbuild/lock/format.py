"""The lock file: JSON, with a section for each stack and toolchain and a named slot for each thing resolved."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from imgbuild.documents.yaml_tree import read_limited
from imgbuild.errors import UsageError
from imgbuild.files import write_atomically
from imgbuild.lock.slots import Slot
from imgbuild.sources.base import LockEntry, LockModel
from imgbuild.sources.file import FileEntry
from imgbuild.sources.git import GitEntry
from imgbuild.sources.image import ImageEntry
from imgbuild.sources.python import PackagesEntry

SCHEMA = 1
MAX_LOCK_BYTES = 64 * 1024 * 1024

Section = dict[Slot, LockEntry]
Lock = dict[str, Section]  # by STACK/TOOLCHAIN
AnyEntry = Annotated[GitEntry | FileEntry | ImageEntry | PackagesEntry, Field(discriminator="kind")]


class _LockFile(LockModel):
    schema_version: int = Field(alias="schema")
    stacks: dict[str, dict[str, AnyEntry]]


def read_lock(path: Path) -> Lock:
    if not path.exists():
        return {}
    content = read_limited(path, MAX_LOCK_BYTES)
    text = content.decode(errors="replace")  # only for finding the line of a fault
    remedy = "Restore it from version control, or delete it and run `imgbuild lock`."
    try:
        tree = json.loads(content)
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
        stacks = _LockFile.model_validate(tree).stacks
    except ValidationError as error:
        problem = error.errors()[0]
        keys = [str(key) for key in problem["loc"]]
        place = f"{path}:{_line_of(text, *(f'{json.dumps(key)}:' for key in keys))}"
        cause = f"is damaged: {'.'.join(keys) or 'the top'}: {problem['msg'].partition(' or instance')[0]}"
        raise UsageError(cause, place=place, remedy=remedy) from error
    return {label: {Slot.parse(slot): entry for slot, entry in section.items()} for label, section in stacks.items()}


def section_from_json(entries: dict[str, Any], *, place: str) -> Section:
    try:
        [section] = _LockFile.model_validate({"schema": SCHEMA, "stacks": {"": entries}}).stacks.values()
    except ValidationError as error:
        raise UsageError("cannot read its lock", place=place, remedy="Upgrade imgbuild.") from error
    return {Slot.parse(slot): entry for slot, entry in section.items()}


def section_as_json(section: Section) -> dict[str, Any]:
    return {str(slot): section[slot].as_json() for slot in sorted(section, key=str)}


def lock_text(lock: Lock) -> str:
    stacks = {label: section_as_json(section) for label, section in lock.items()}
    return json.dumps({"schema": SCHEMA, "stacks": stacks}, indent=1, sort_keys=True) + "\n"


def write_lock(path: Path, lock: Lock) -> None:
    write_atomically(path, lock_text(lock))


def _line_of(text: str, *landmarks: str) -> int:
    """The line reached by finding each landmark after the one before."""
    position = 0
    for landmark in landmarks:
        position = max(position, text.find(landmark, position))
    return text.count("\n", 0, position) + 1
