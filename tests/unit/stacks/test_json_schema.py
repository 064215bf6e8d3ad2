import inspect
import json
import re

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from imgbuild.matrix.json_schema import schema_text
from imgbuild.matrix.schema import Stack
from support.cli import REPOSITORY

COMMITTED = (REPOSITORY / "matrix.schema.json").read_text()
SCHEMA = json.loads(COMMITTED)


def problems(matrix):
    return [error.message for error in Draft202012Validator(SCHEMA).iter_errors(matrix)]


def as_an_editor_reads(source):
    """With numbers and booleans, and dates as text."""
    return json.loads(json.dumps(YAML(typ="safe").load(source), default=str))


def test_the_committed_schema_is_current():
    assert schema_text() == COMMITTED, "run: python -m imgbuild.matrix.json_schema matrix.schema.json"
    Draft202012Validator.check_schema(SCHEMA)


def test_a_fields_docstring_is_its_description():
    source = inspect.getsource(Stack)
    described = {
        name: field["description"]
        for name, field in SCHEMA["$defs"]["Stack"]["properties"].items()
        if "description" in field
    }
    assert described.keys() == set(re.findall(r'^    (\w+): .*\n    """', source, re.M))
    assert all(text.splitlines()[0] in source for text in described.values())


def test_it_accepts_every_shipped_definition():
    assert problems(as_an_editor_reads(REPOSITORY / "matrix.yaml")) == []
    for kind in ("toolchains", "components", "stacks"):
        files = {path.stem: as_an_editor_reads(path) for path in (REPOSITORY / "dockerfiles" / kind).glob("*.yaml")}
        assert files
        assert problems({"schema": 1, kind: files}) == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("stacks: {}", "stack: {}"),
        ("stacks: {mine: {pins: {vllm: 0.2}}}", "stacks: {mine: {pin: {vllm: 0.2}}}"),
        ("stacks: {mine: {pip: [numpy]}}", "stacks: {mine: {pip: numpy}}"),
        ("stacks: {a: {components: {b: {patches: null}}}}", "stacks: {a: {components: {b: {patchs: null}}}}"),
        ("components: {a: {build: {compiles: gpu}}}", "components: {a: {build: {compiles: GPU}}}"),
        ("toolchains: {a: {prebuilt: true}}", "toolchains: {a: {prebuild: true}}"),
    ],
)
def test_it_refuses_a_typo(right, wrong):
    assert not problems(as_an_editor_reads(f"schema: 1\n{right}"))
    assert problems(as_an_editor_reads(f"schema: 1\n{wrong}"))
