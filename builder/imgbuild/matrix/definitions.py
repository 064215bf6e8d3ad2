"""Everything that is defined: the shipped files, with the user's matrix over them."""

from functools import cache
from pathlib import Path

from imgbuild.documents.reading import Text, place_of, read_yaml
from imgbuild.documents.validating import validate
from imgbuild.errors import UsageError, unknown
from imgbuild.files import DOCKERFILES, SHIPPED
from imgbuild.matrix.layers import overlay, overlay_component, with_normal_names
from imgbuild.matrix.schema import SCHEMA, Layer, MatrixFile
from imgbuild.matrix.values import normal_name

_SHIPPED_MATRIX = SHIPPED / "matrix.yaml"
_LOCK_NAME = "imgbuild.lock"


class Definitions:
    def __init__(self, file: Path | None = None) -> None:
        if file is None and Path("matrix.yaml").exists():
            file = Path("matrix.yaml")
        self.lock_path = (file.parent if file else Path()) / _LOCK_NAME
        paths = [_SHIPPED_MATRIX]
        if file and file.resolve() != _SHIPPED_MATRIX.resolve():
            paths.append(file)
        self._files = [_read_matrix(path) for path in paths]
        self.own_stacks = list(self._files[-1].get("stacks") or {})
        self._names = {kind: self._find_names(kind) for kind in ("stacks", "toolchains", "components")}

    def names(self, kind: str) -> dict[str, str]:
        """The names of the stacks, toolchains or components, each with its place."""
        return self._names[kind]

    def offered_toolchains(self) -> tuple[str, ...]:
        """Those of a matrix; the rest are recipes to extend."""
        return tuple(sorted({name for file in self._files for name in file.get("toolchains") or {}}))

    def component(self, name: str) -> Layer:
        merged: Layer = {}
        for layer in self._layers("components", name):
            merged = overlay_component(merged, layer)
        return merged

    def inherited(self, kind: str, name: str) -> tuple[Layer, list[str]]:
        """A stack or toolchain over all that it extends, and their names from itself upwards."""
        chain: dict[tuple[str, int], Layer] = {}
        wanted: object = name
        while wanted is not None:
            if not isinstance(wanted, str):
                raise UsageError("extends: expected one name", place=self.names(kind)[name])
            name, place = normal_name(wanted), place_of(wanted)
            layers = self._layers(kind, name)
            if not layers:
                raise unknown(kind.removesuffix("s"), wanted, self.names(kind), place=place)
            # A definition that extends its own name means the shipped one that it hides.
            last_name, last_level = next(reversed(chain), ("", 0))
            level = last_level - 1 if last_name == name and last_level else len(layers) - 1
            if (name, level) in chain:
                cycle = " -> ".join([*(link for link, _ in chain), name])
                raise UsageError(f"`extends` goes in a cycle: {cycle}", place=place, remedy="Remove one link.")
            chain[name, level] = layers[level]
            wanted = layers[level].get("extends")
        merged: Layer = {}
        for layer in reversed(chain.values()):
            merged = overlay(merged, layer)
        return merged, list(dict.fromkeys(link for link, _ in chain))

    def _layers(self, kind: str, name: str) -> list[Layer]:
        shipped = _shipped_files(kind).get(name)
        return ([_read_shipped(shipped)] if shipped else []) + [
            file[kind][name] for file in self._files if name in (file.get(kind) or {})
        ]

    def _find_names(self, kind: str) -> dict[str, str]:
        shipped = {name: f"{path}:1" for name, path in _shipped_files(kind).items()}
        return shipped | {str(name): place_of(name) for file in self._files for name in file.get(kind) or {}}


@cache
def _shipped_files(kind: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((DOCKERFILES / kind).glob("*.yaml"))}


@cache
def _read_shipped(path: Path) -> Layer:
    return with_normal_names(read_yaml(path))


def _read_matrix(path: Path) -> Layer:
    # Keys that start with x- are a place for anchors.
    tree = {key: value for key, value in read_yaml(path).items() if not key.startswith("x-")}
    if not tree:
        raise UsageError("is empty", place=f"{path}:1", remedy=f"Start it with `schema: {SCHEMA}` and `stacks:`.")
    schema = tree.get("schema")
    if isinstance(schema, Text) and schema != str(SCHEMA):
        newer = schema.isdecimal() and int(schema) > SCHEMA
        raise UsageError(
            f"schema {schema} is {'newer than this imgbuild, which reads' if newer else 'not'} schema {SCHEMA}",
            place=schema.place,
            remedy="Upgrade imgbuild." if newer else f"Write `schema: {SCHEMA}`.",
        )
    validate(MatrixFile, tree, place=f"{path}:1")
    return with_normal_names(tree)


def shipped_components() -> dict[str, Layer]:
    return {name: _read_shipped(path) for name, path in _shipped_files("components").items()}
