"""Everything that is defined: the shipped files, with the user's matrix over them."""

import copy
import os
import re
from functools import cache
from pathlib import Path

from imgbuild.credentials import holds_credentials
from imgbuild.documents.models import Model, validate
from imgbuild.documents.yaml_tree import Text, place_of, read_yaml, texts_in
from imgbuild.errors import UsageError, unknown
from imgbuild.files import DOCKERFILES, SHIPPED_MATRIX, SHIPPED_SCHEMA
from imgbuild.matrix.layers import has_source, overlay, overlay_component, with_normal_names
from imgbuild.matrix.recipes import Recipes, earlier_recipes
from imgbuild.matrix.schema import SCHEMA, Layer, MatrixFile
from imgbuild.matrix.values import CREDENTIALS_REFUSED, normal_name

MAX_EXTENDS = 100

_LOCK_NAME = "imgbuild.lock"
_KINDS = ("stacks", "toolchains", "components")


class _Outline(Model):
    """The fields that merging reads, so their shape is checked before the layers are merged."""

    extends: str | None = None
    pins: dict[str, str | None] = {}
    components: dict[str, Layer | None] = {}


class Definitions:
    def __init__(self, file: Path | None = None) -> None:
        if file is None and Path("matrix.yaml").exists():
            file = Path("matrix.yaml")
        self.file = file
        self.lock_path = (file.parent if file else Path()) / _LOCK_NAME
        self._recipes = Recipes()
        self._files = [_shipped_matrix()]
        if file and os.path.realpath(file) != os.path.realpath(SHIPPED_MATRIX):
            self._files.append(_read_matrix(file))
        self.own_stacks = list(self._files[-1].get("stacks") or {})
        self._names = {kind: self._find_names(kind) for kind in _KINDS}
        self._refuse_stray_changes()
        self.default_stack = self._find_default()

    @property
    def is_earlier(self) -> bool:
        return bool(self._recipes.undone)

    @property
    def own_files(self) -> list[Path]:
        """The matrix, its schema, and each fragment of Dockerfile that it names."""
        fragments = (layer.get("dockerfile") for layer in (self._files[-1].get("stacks") or {}).values())
        matrix = [self.file, self.file.parent / SHIPPED_SCHEMA.name] if self.file else []
        return [*matrix, *(text.folder / text for text in fragments if isinstance(text, Text))]

    def earlier(self) -> list["Definitions"]:
        """The same matrix over each earlier release's recipes, the newest first."""
        return [self._over(recipes) for recipes in earlier_recipes()]

    def names(self, kind: str) -> dict[str, str]:
        """The names of the stacks, toolchains or components, each with its place."""
        return self._names[kind]

    def offered_toolchains(self) -> tuple[str, ...]:
        """The toolchains that a matrix file defines. Those in dockerfiles/toolchains are only for extending."""
        return tuple(sorted({name for file in self._files for name in file.get("toolchains") or {}}))

    def component(self, name: str) -> Layer:
        merged: Layer = {}
        for layer in self._layers("components", name):
            merged = overlay_component(merged, layer)
        return merged

    def as_written(self) -> dict[str, dict[str, list[Layer]]]:
        """Every definition by kind and name, as its layers from the shipped one upwards."""
        return {kind: {name: self._layers(kind, name) for name in self.names(kind)} for kind in _KINDS}

    def inherited(self, kind: str, name: str) -> tuple[Layer, list[str]]:
        """A stack or toolchain merged with all that it extends, and the names of those, its own first."""
        chain = self._chain(kind, name)
        merged: Layer = {}
        for layer in reversed(chain.values()):
            _refuse_removing_absent_pins(layer, merged)
            merged = overlay(merged, layer)
        names = list(dict.fromkeys(link for link, _ in chain))
        if kind == "stacks" and "toolchains" not in merged:
            # This is usually meant as a change to a shipped stack, and lacks its `extends`.
            example = names[0] if names[0] in _shipped_matrix()["stacks"] else "STACK"
            raise UsageError(
                f"the stack '{names[0]}' has no toolchains",
                place=self.names(kind)[names[0]],
                remedy=f"Add `extends: {example}`, or `toolchains` and `archs`.",
            )
        return merged, names

    def stack_layers(self, name: str) -> list[Layer]:
        """The stack as it is written, after all that it extends."""
        return list(reversed(self._chain("stacks", name).values()))

    def _chain(self, kind: str, name: str) -> dict[tuple[str, int], Layer]:
        """Follows `extends` upwards. A link is a name and a level, since a user's definition may hide a shipped one."""
        chain: dict[tuple[str, int], Layer] = {}
        wanted: str | None = name
        while wanted is not None:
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
            if len(chain) > MAX_EXTENDS:
                raise UsageError(f"`extends` goes more than {MAX_EXTENDS} levels up", place=place)
            chain[name, level] = layers[level]
            wanted = layers[level].get("extends")
        return chain

    def _over(self, recipes: Recipes) -> "Definitions":
        other = copy.copy(self)
        other._recipes = recipes
        other._files = [recipes.of("matrix.yaml", _shipped_matrix()), *self._files[1:]]
        return other

    def _find_default(self) -> str:
        written = next(file["default"] for file in reversed(self._files) if file.get("default"))
        if normal_name(written) not in self.names("stacks"):
            raise unknown("stack", written, self.names("stacks"), place=place_of(written))
        return normal_name(written)

    def _refuse_stray_changes(self) -> None:
        """A patch under a misspelt name would otherwise be left out in silence."""
        shipped = _shipped_files("components")
        for name, place in self.names("components").items():
            if not (name in shipped or has_source(self.component(name)) or self._is_pinned(name)):
                error = unknown("component", name, shipped, place=place)
                error.remedy += " A new component needs a pin in a stack."
                raise error

    def _is_pinned(self, component: str) -> bool:
        return any(
            component in (layer.get("pins") or {})
            for kind in ("stacks", "toolchains")
            for name in self.names(kind)
            for layer in self._layers(kind, name)
        )

    def _layers(self, kind: str, name: str) -> list[Layer]:
        shipped = _shipped_files(kind).get(name)
        return ([self._recipes.of(f"{kind}/{shipped.name}", _read_shipped(shipped))] if shipped else []) + [
            file[kind][name] for file in self._files if name in (file.get(kind) or {})
        ]

    def _find_names(self, kind: str) -> dict[str, str]:
        shipped = {name: f"{path}:1" for name, path in _shipped_files(kind).items()}
        return shipped | {str(name): place_of(name) for file in self._files for name in file.get(kind) or {}}


def _refuse_removing_absent_pins(layer: Layer, inherited: Layer) -> None:
    for pin, value in (layer.get("pins") or {}).items():
        if value is None and pin not in inherited.get("pins", {}):
            raise UsageError(
                f"the pin '{pin}' has no value, and no such pin is inherited that this could remove",
                place=place_of(pin),
                remedy=f"Give it a value. The inherited pins are: {', '.join(inherited.get('pins', ['none']))}.",
            )


@cache
def _shipped_files(kind: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((DOCKERFILES / kind).glob("*.yaml"))}


@cache
def _read_shipped(path: Path) -> Layer:
    return with_normal_names(read_yaml(path))


@cache
def _shipped_matrix() -> Layer:
    return _read_matrix(SHIPPED_MATRIX)


def _read_matrix(path: Path) -> Layer:
    # Keys that start with x- are a place for anchors.
    tree = {key: value for key, value in read_yaml(path).items() if not key.startswith("x-")}
    if secret := next(filter(holds_credentials, texts_in(tree)), None):
        raise UsageError(f"a matrix {CREDENTIALS_REFUSED}", place=secret.place)
    if not tree:
        raise UsageError("is empty", place=f"{path}:1", remedy=f"Start it with `schema: {SCHEMA}` and `stacks:`.")
    schema = tree.get("schema")
    if schema is None and tree.keys() <= {"schema", "default", *_KINDS}:
        raise UsageError("names no schema", place=f"{path}:1", remedy=f"Start it with `schema: {SCHEMA}`.")
    if isinstance(schema, Text) and schema != str(SCHEMA):
        newer = re.fullmatch("[0-9]{1,9}", schema) and int(schema) > SCHEMA
        raise UsageError(
            f"schema {schema} is {'newer than this imgbuild, which reads' if newer else 'not'} schema {SCHEMA}",
            place=schema.place,
            remedy="Upgrade imgbuild." if newer else f"Write `schema: {SCHEMA}`.",
        )
    validate(MatrixFile, tree, place=f"{path}:1")
    for kind in ("stacks", "toolchains"):
        for name, layer in (tree.get(kind) or {}).items():
            outline = {key: value for key, value in layer.items() if key in _Outline.model_fields}
            validate(_Outline, outline, place=place_of(name))
    return with_normal_names(tree)


def shipped_components() -> dict[str, Layer]:
    return {name: _read_shipped(path) for name, path in _shipped_files("components").items()}
