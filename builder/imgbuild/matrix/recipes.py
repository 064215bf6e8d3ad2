"""The shipped definitions: today's, or as an earlier release had them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.files import DOCKERFILES
from imgbuild.matrix.schema import Layer


@dataclass(frozen=True)
class Recipes:
    """Each file of dockerfiles/earlier undoes what the next release changed in the fields that a lock depends on."""

    undone: tuple[Path, ...] = ()  # the newest first

    def of(self, file: str, today: Layer) -> Layer:
        """`file` is matrix.yaml, or a path such as components/verl.yaml."""
        for path in self.undone:
            today = _patched(today, _read(path).get(file, {}))
        return today


@cache
def earlier_recipes() -> tuple[Recipes, ...]:
    """One for each earlier release, the newest first."""
    files = sorted((DOCKERFILES / "earlier").glob("*.yaml"), key=lambda path: int(path.stem), reverse=True)
    return tuple(Recipes(tuple(files[: count + 1])) for count in range(len(files)))


@cache
def _read(path: Path) -> Layer:
    return read_yaml(path)


def _patched(layer: Layer, patch: Layer) -> Layer:
    """As a JSON merge patch: mappings merge, null removes, and anything else replaces, a list too."""
    result = dict(layer)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = _patched(result.get(key) or {}, value) if isinstance(value, dict) else value
    return result
