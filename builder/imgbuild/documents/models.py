"""Turns a tree of text into a model, or into an error that names the line."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from imgbuild.documents.yaml_tree import place_of
from imgbuild.errors import UsageError, unknown

_EXPECTED = {
    "dict_type": "expected `key: value` lines",
    "model_type": "expected `key: value` lines",
    "tuple_type": "expected a list, such as [a, b]",
    "string_type": "expected one piece of text",
    "path_type": "expected a path",
    "bool_type": "expected true or false",
    "bool_parsing": "expected true or false",
    "int_type": "expected a whole number",
    "int_parsing": "expected a whole number",
    "float_type": "expected a number",
    "float_parsing": "expected a number",
    "too_short": "must not be empty",
    "string_too_short": "must not be empty",
    "missing": "is missing",
}


class Model(BaseModel):
    """Frozen, and refuses unknown keys. An empty value means the default."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_with_values(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        keys = {field.alias or name for name, field in cls.model_fields.items()}
        for key in data:
            if key not in keys:
                raise unknown("key", key, keys, place=place_of(key))
        return {key: value for key, value in data.items() if value is not None}


M = TypeVar("M", bound=BaseModel)


def validate(model: type[M], tree: Any, *, place: str) -> M:
    """An error names the line of the wrong value, or `place` if no single value is to blame."""
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        # pydantic's own message quotes the value, which may be a password.
        raise _located(error.errors()[0], tree, place) from None


def _located(problem: ErrorDetails, tree: Any, place: str) -> UsageError:
    for step in problem["loc"]:
        if isinstance(tree, dict) and step in tree:
            place = next(place_of(key) for key in tree if key == step) or place
            tree = tree[step]
        elif isinstance(tree, list) and isinstance(step, int) and step < len(tree):
            tree = tree[step]
        place = place_of(tree) or place
    cause = _EXPECTED.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    cause = cause.replace("Input should be", "expected")
    path = ".".join(str(step) for step in problem["loc"] if step != "[key]")
    return UsageError(f"{path}: {cause}" if path else cause, place=place)
