"""Lays one definition over another, for `extends` and for changes to a shipped component."""

import re
from collections.abc import Mapping
from typing import Any

from imgbuild.documents.yaml_tree import Text, place_of
from imgbuild.errors import UsageError
from imgbuild.matrix.component import SOURCE_KEYS
from imgbuild.matrix.kernels import name_as_choice
from imgbuild.matrix.schema import Layer
from imgbuild.matrix.values import COMMIT, normal_name

_REPLACED_LISTS = {"archs", "toolchains", "submodules", "args", "types", "head_sizes", "features"}
_NAMED_ENTRIES = {"stacks", "toolchains", "components", "pins", "probes", "overrides", "indexes"}
_REFERENCES = {"extends", "toolchains", "component", "required_checks", "only_with"}
_PLACEHOLDER = re.compile(r"\$\{([a-z0-9_-]+)\}")


def overlay(below: Layer, above: Layer, *, keep_nulls: bool = False) -> Layer:
    """Mappings merge, lists grow, null removes, and anything else replaces."""
    merged = dict(below)
    for key, value in above.items():
        inherited = merged.pop(key, None)  # the key of the upper layer carries the place to report
        if isinstance(value, dict):
            inherited = name_as_choice(inherited) if key == "kernels" else inherited
            inherited = inherited if isinstance(inherited, dict) else {}
            if key == "components":
                inherited = {
                    name: _without_replaced_source(change, value.get(name)) for name, change in inherited.items()
                }
            # Nulls stay in launch_env, where they unset a variable, and in components, which are merged later.
            value = overlay(inherited, value, keep_nulls=keep_nulls or key in ("launch_env", "components"))
        elif isinstance(value, list) and isinstance(inherited, list) and key not in _REPLACED_LISTS:
            value = inherited + value
        if value is not None or keep_nulls:
            merged[key] = value
    return merged


def overlay_component(below: Layer, above: Layer) -> Layer:
    return overlay(_for_every_version(_without_replaced_source(below, above), above), above)


def _for_every_version(below: Layer, above: Layer) -> Layer:
    """A layer that removes a field, or changes an override, also means those under `for_versions`."""
    if not isinstance(ranges := below.get("for_versions"), dict) or not all(
        isinstance(one, dict) for one in ranges.values()
    ):
        return below
    removed = {field for field, value in above.items() if value is None}
    changed = above["overrides"] if isinstance(above.get("overrides"), dict) else {}
    kept: Layer = {}
    lifted: Layer = {}
    for versions, settings in ranges.items():
        kept[versions] = {field: value for field, value in settings.items() if field not in removed}
        if isinstance(overrides := kept[versions].get("overrides"), dict):
            lifted |= {name: one for name, one in overrides.items() if name in changed}
            kept[versions]["overrides"] = {name: one for name, one in overrides.items() if name not in changed}
    return overlay({"overrides": lifted} if lifted else {}, below | {"for_versions": kept})


def has_source(component: Any) -> bool:
    return isinstance(component, dict) and any(component.get(key) for key in SOURCE_KEYS)


def _without_replaced_source(below: Any, above: Any) -> Any:
    """A component's new source replaces the old one, of whatever kind."""
    if isinstance(below, dict) and has_source(above):
        return {key: value for key, value in below.items() if key not in SOURCE_KEYS}
    return below


def with_normal_names(layer: Layer, *, named: bool = False) -> Layer:
    """Respells the names of stacks, toolchains, components, pins and packages, so that layers meet by name."""
    result: Layer = {}
    for key, value in layer.items():
        name = _respelled(key) if named else key
        if name in result:
            raise UsageError(f"duplicate key: '{key}' is another spelling of '{name}'", place=place_of(key))
        if isinstance(value, dict) and (named or key not in ("env", "launch_env", "keep")):
            value = with_normal_names(value, named=not named and key in _NAMED_ENTRIES)
        elif not named and key in _REFERENCES:
            value = _respelled(value)
        result[name] = value
    return result


def _respelled(names: Any) -> Any:
    if isinstance(names, list):
        return [_respelled(name) for name in names]
    return names.rewritten(normal_name(names)) if isinstance(names, Text) else names


def with_small_commits(tree: Any, *, is_ref: bool = False) -> Any:
    """Git takes a commit in capitals for the same one."""
    if isinstance(tree, dict):
        return {
            key: with_small_commits(one, is_ref=is_ref or key in ("ref", "cherry_pick")) for key, one in tree.items()
        }
    if isinstance(tree, list):
        return [with_small_commits(item) for item in tree]
    is_commit = is_ref and isinstance(tree, Text) and COMMIT.fullmatch(tree.lower())
    return tree.rewritten(tree.lower()) if is_commit else tree


def fill(text: str, placeholders: Mapping[str, str]) -> str:
    """Replaces each ${name} that is known, once, and leaves the rest as it is."""
    return _PLACEHOLDER.sub(lambda match: placeholders.get(match[1], match[0]), text)


def filled(tree: Any, placeholders: Mapping[str, str], *, literal: frozenset[str] = frozenset()) -> Any:
    """`fill` on every value of a tree, except below the `literal` keys."""
    if isinstance(tree, dict):
        return {
            key: value if key in literal else filled(value, placeholders, literal=literal)
            for key, value in tree.items()
        }
    if isinstance(tree, list):
        return [filled(item, placeholders, literal=literal) for item in tree]
    return tree.rewritten(fill(tree, placeholders)) if isinstance(tree, Text) else tree
