"""The matrix's JSON Schema, for editors. To write it: python -m imgbuild.matrix.json_schema matrix.schema.json

It describes one layer as it is written: any key may be missing or null, and YAML may have read a text as a number.
"""

import ast
import inspect
import json
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from imgbuild.documents.models import Model
from imgbuild.matrix.component import Component
from imgbuild.matrix.schema import SCHEMA, Stack, Toolchain

_KINDS: dict[str, type[Model]] = {"toolchains": Toolchain, "components": Component, "stacks": Stack}


class _AsWritten(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        return {"type": "object", "additionalProperties": _or_null(self.generate_inner(schema["values_schema"]))}

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        found = super().model_schema(schema)
        found.pop("required", None)
        descriptions = _docstrings(schema["cls"])
        for name, field in found["properties"].items():
            if name == "archs":  # also one text, such as gfx942;gfx950
                field["type"] = ["array", "string"]
            default = field.pop("default", None)
            if name == "kernels":  # also the name of a choice
                field = {"anyOf": [field, {"type": "string"}]}
            found["properties"][name] = (
                _or_null(field)
                | ({"default": default} if default else {})
                | ({"description": descriptions[name]} if name in descriptions else {})
            )
        return found


def matrix_schema() -> dict[str, Any]:
    _, schema = models_json_schema([(model, "validation") for model in _KINDS.values()], schema_generator=_AsWritten)
    for model in (Toolchain, Stack):
        schema["$defs"][model.__name__]["properties"]["components"] |= _named(Component)
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        "title": "imgbuild matrix",
        "type": "object",
        "required": ["schema"],
        "properties": {
            "schema": {"const": SCHEMA},
            "default": {"type": ["string", "number", "null"], "description": "The stack of a command that names none."},
            **{kind: _named(model) for kind, model in _KINDS.items()},
        },
        "patternProperties": {"^x-": {"description": "A place for YAML anchors."}},
        "additionalProperties": False,
        **schema,
    }


def schema_text() -> str:
    return json.dumps(matrix_schema(), indent=1) + "\n"


def _named(model: type) -> JsonSchemaValue:
    return _or_null({"type": "object", "additionalProperties": _or_null({"$ref": f"#/$defs/{model.__name__}"})})


def _or_null(schema: JsonSchemaValue) -> JsonSchemaValue:
    if "type" not in schema or "enum" in schema:
        return {"anyOf": [schema, {"type": "null"}]}
    kinds = schema["type"]
    return schema | {"type": [*([kinds] if isinstance(kinds, str) else kinds), "null"]}


def _docstrings(model: type) -> dict[str, str]:
    """By field. pydantic can read these too, but would do so at every start of the program."""
    [definition] = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    found = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
    return found


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(schema_text(), encoding="utf-8")
