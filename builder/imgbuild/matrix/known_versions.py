"""What is known of the versions in a cell: from its lock, or before that from what its pins and requirements say."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion

from imgbuild.errors import UsageError
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.requirements import applies, name_of, parsed, specifier
from imgbuild.matrix.values import COMMIT
from imgbuild.matrix.version_rules import Package, known_commit, under_usual_names
from imgbuild.versions import NO_TAG, as_version


@dataclass(frozen=True)
class Locked:
    packages: Mapping[str, str] = field(default_factory=dict)  # the image's, by their distributions' names
    in_base: Mapping[str, str] = field(default_factory=dict)
    commits: Mapping[str, tuple[str, str | None]] = field(default_factory=dict)  # each with its date, by pin


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    pythons: frozenset[str]  # empty when it runs on any


def packages_of(cell: Cell, versions: Mapping[str, str], locked: Locked) -> dict[str, Package]:
    """`versions` are those that the lock knows, by pin."""
    in_base = under_usual_names(locked.in_base)
    chosen = under_usual_names(dict(_exact_requirements(cell)) | dict(locked.packages))
    packages = {name: Package(version, is_from_base=True) for name, version in in_base.items()}
    packages |= {name: Package(version) for name, version in chosen.items() if version != in_base.get(name)}
    # A fork under a name of its own, such as megatron-lm, is not the package that it replaces.
    for name in cell.built:
        packages.pop(cell.distribution(name), None)
    for name, pin in cell.pins.items():
        is_from_index = name in cell.components and name not in cell.built
        commit, date = locked.commits.get(name, (pin if COMMIT.fullmatch(pin) else None, None))
        # The lock takes a commit's version from the nearest tag, which a fork or a mirror may lack.
        known = known_commit(commit or "")
        found, stated = as_version(versions.get(name, "")), version_of_pin(cell, name)
        version = known.version or (None if (found or "").startswith(NO_TAG) else found) or stated
        packages[name] = Package(
            version or (chosen.get(name) if is_from_index or name in cell.from_packages else None),
            None if stated and not COMMIT.fullmatch(pin) else commit,
            date or known.date,
            is_pinned=not is_from_index,
            is_built=name in cell.built and cell.built[name].has_source_files,
            is_from_base=cell.toolchain.prebuilt and name not in cell.components,
        )
    return packages


def version_of_pin(cell: Cell, name: str) -> str | None:
    """As far as it can be told without a lock."""
    pin = cell.pins[name]
    if COMMIT.fullmatch(pin):
        return known_commit(pin).version
    return wheel_of(cell, name).version if pin.endswith(".whl") else as_version(pin.removeprefix("=="))


def wheel_of(cell: Cell, name: str) -> Wheel:
    try:
        _, version, _, tags = parse_wheel_filename(unquote(cell.pins[name].rsplit("/", 1)[-1]))
    except (InvalidWheelFilename, InvalidVersion) as error:
        cause = f"'{cell.pins[name]}' is not a wheel's file name"
        raise UsageError(cause, place=cell.places[name], remedy="Copy the whole name.") from error
    pythons = {f"3.{tag.interpreter[3:]}" for tag in tags if tag.abi.startswith("cp3")}
    return Wheel(name, str(version), frozenset(pythons))


def _exact_requirements(cell: Cell) -> Iterator[tuple[str, str]]:
    """The last word on a package comes last."""
    for text in (*(text for part in cell.everything.values() for text in part.requires), *cell.stack.pip):
        name = name_of(text)
        if name not in (*cell.left_out, *cell.overrides) and applies(text, cell.pins["python"]):
            yield from ((name, limit.version) for limit in parsed(text).specifier if limit.operator == "==")
    for name, pin in cell.overrides.items():
        yield from ((name, limit[2:]) for limit in specifier(pin).split(",") if limit.startswith("=="))
