"""Writes a team's first matrix."""

import json
from pathlib import Path

from jinja2 import FileSystemLoader

from imgbuild.errors import UsageError
from imgbuild.files import DATA, SHIPPED_MATRIX, SHIPPED_SCHEMA
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, checked_name, select
from imgbuild.matrix.values import normal_name
from imgbuild.reports.matrix import InitReport
from imgbuild.templates import sandbox


def write_first_matrix(file: Path, name: str, extends: str | None) -> InitReport:
    """With its schema beside it. Without `extends`, a shipped stack's name means that stack."""
    shipped, name = Definitions(SHIPPED_MATRIX), checked_name(normal_name(name), place="NAME")
    parent = select(shipped, Choice(extends or (name if name in shipped.names("stacks") else shipped.default_stack)))
    schema_file, schema = file.with_name(SHIPPED_SCHEMA.name), SHIPPED_SCHEMA.read_bytes()
    matrix = (
        sandbox(FileSystemLoader(DATA))
        .get_template("first-matrix.yaml.j2")
        .render(
            schema_file=schema_file.name,
            name=name if name[0].isalpha() and name not in ("null", "true", "false") else json.dumps(name),
            parent=parent.name,
            archs=parent.archs,
            pin=next(iter(parent.stack.pins.items()), None),
        )
    )
    files = {file: f"{matrix}\n".encode()}
    if not (schema_file.is_file() and schema_file.read_bytes() == schema):
        files[schema_file] = schema
    for path in files:
        if path.exists() or path.is_symlink():
            raise UsageError("exists already", place=str(path), remedy="Run this in another folder, or move it away.")
    file.parent.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        with path.open("xb") as stream:
            stream.write(content)
    return InitReport(matrix=str(file), stack=name, extends=parent.name)
