"""The two sides of a bisection, each read from a lock or from an image."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from imgbuild.errors import UsageError
from imgbuild.lock.format import Lock, Section, read_lock, section_from_json
from imgbuild.lock.slots import IMAGE_SLOT
from imgbuild.matrix.selection import Choice
from imgbuild.release.changes import image_name
from imgbuild.release.snapshots import manifest_of
from imgbuild.workspace import Workspace


@dataclass(frozen=True)
class Side:
    toolchain: str
    entries: Section  # for the cell's archs, by slots that name none
    pins: Mapping[str, str]  # those that an image records and no entry shows


@dataclass(frozen=True)
class _Given:
    name: str
    sections: Lock
    archs: tuple[str, ...] | None = None
    pins: Mapping[str, str] = field(default_factory=dict)


def read_sides(workspace: Workspace, good: str, bad: str, limits: Choice) -> tuple[Choice, Side, Side]:
    """`limits` are what the user has named of the cell."""
    given = _read(workspace, good), _read(workspace, bad)
    labels = _labels(*given, limits)
    stack, _, toolchain = labels[1].partition("/")
    choice = Choice(stack, toolchain, limits.archs or given[1].archs or given[0].archs)
    choice = replace(choice, archs=workspace.cell(choice).archs)
    old, new = (_side(one, label, choice.archs or ()) for one, label in zip(given, labels, strict=True))
    return choice, old, new


def _read(workspace: Workspace, name: str) -> _Given:
    if Path(name).is_file():
        return _Given(name, read_lock(Path(name)))
    if not (manifest := manifest_of(image_name(name, place="bisect"), workspace.engine, workspace.site)):
        raise UsageError(f"`imgbuild build` did not make {name}", remedy="Name a lock, or an image that it made.")
    section = section_from_json(manifest.lock, place=name)
    pins = {"rocm": manifest.rocm, "python": manifest.python} | {
        one: part.pin for one, part in manifest.components.items()
    }
    return _Given(name, {f"{manifest.stack}/{manifest.toolchain}": section}, manifest.archs, pins)


def _labels(good: _Given, bad: _Given, limits: Choice) -> tuple[str, str]:
    """The same section of both if one differs, or else the same stack on two toolchains."""
    pairs = [
        (old, new)
        for old in good.sections
        for new in bad.sections
        if (stack := new.partition("/")[0]) == old.partition("/")[0]
        and limits.stack in ("", stack)
        and limits.toolchain in (None, new.partition("/")[2])
    ]
    if not pairs:
        held = (f"{one.name} has {', '.join(one.sections) or 'nothing'}" for one in (good, bad))
        raise UsageError(f"the two sides do not both lock {limits.stack or 'a stack'}: {'; '.join(held)}")
    pairs = [(old, new) for old, new in pairs if old == new] or pairs
    differing = [(old, new) for old, new in pairs if old != new or good.sections[old] != bad.sections[new]]
    if not differing:
        remedy = "What a lock does not pin may have changed: apt packages, a patch, a source folder or the host."
        raise UsageError("the two sides lock the same things", remedy=remedy)
    if len(differing) > 1:
        cause = f"several stacks differ: {', '.join(sorted({new for _, new in differing}))}"
        raise UsageError(cause, remedy="Choose one with --stack, and with --toolchain if it has several.")
    return differing[0]


def _side(given: _Given, label: str, archs: tuple[str, ...]) -> Side:
    section = given.sections[label]
    entries = {slot.for_archs(): entry for slot, entry in section.items() if slot.archs in ((), archs)}
    if IMAGE_SLOT not in entries:
        raise UsageError(f"does not lock {label} for {', '.join(archs)}", place=given.name, remedy="Name its --arch.")
    return Side(label.partition("/")[2], entries, given.pins)
