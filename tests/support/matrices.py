"""Matrices for tests that need no engine, and the command line without the cost of a process."""

import hashlib
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from textwrap import dedent
from unittest.mock import patch

import pytest
from pydantic import TypeAdapter

from imgbuild.cli import main, output
from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.lock.files import LockFiles
from imgbuild.lock.format import AnyEntry
from imgbuild.lock.resolution import Resolution
from imgbuild.matrix import definitions
from imgbuild.matrix.requirements import name_of
from imgbuild.matrix.selection import Choice, select
from imgbuild.plan.plan import make_plan
from imgbuild.sources.git import GitSource
from imgbuild.sources.image import ImageSource
from imgbuild.sources.python import PythonPackages
from support.cli import REPOSITORY, Run

EVERY_FIELD = REPOSITORY / "tests/unit/matrix/every-field/matrix.yaml"
_ENTRY = TypeAdapter(AnyEntry)

# Each means something to a shell, a Dockerfile, git, pip, Jinja or rich.
AWKWARD = (
    *("a'b", 'a"b', "a b", "a;b", "a\\", "a #b", "$(id)", "`id`", "${HOME}", "<<EOF"),
    *("--upload-pack=id", "{{ 7*7 }}", "[bold]é[/x]", "a\nEOF\nRUN id"),
)


def in_process(*args, expect=0):
    """As `support.cli.imgbuild`, through the same entry point."""
    stdout, stderr = io.StringIO(), io.StringIO()
    output.console.cache_clear()
    with (
        patch("sys.argv", ["imgbuild", *map(str, args)]),
        patch("signal.signal"),
        patch.object(output, "json_mode", False),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as ended,
    ):
        main.main()
    output.console.cache_clear()
    run = Run(ended.value.code or 0, stdout.getvalue(), stderr.getvalue())
    assert expect in (None, run.code), f"exit {run.code}\n{run.stderr}"
    return run


def write(text, name="matrix.yaml"):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
    return path


def planned(*args):
    return in_process("plan", "--json", *args).json


def keys(*args):
    report = planned(*args)
    return {artefact["name"]: artefact["key"] for artefact in (*report["artefacts"], report["assembly"])}


def refusal(*args):
    """The error of a command that must exit 2."""
    return in_process(*args, "--json", expect=2).json["error"]


def paths(tree, above=()):
    """The way to each value of a tree, mappings and lists included."""
    steps = tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ()
    for step in steps:
        yield (*above, step)
        yield from paths(tree[step], (*above, step))


def value_at(tree, path):
    return value_at(tree[path[0]], path[1:]) if path else tree


def replaced(tree, path, value):
    if not path:
        return value
    copy = tree.copy()
    copy[path[0]] = replaced(tree[path[0]], path[1:], value)
    return copy


def as_read(value, **layout):
    """A value as the reader gives it, from a file beside EVERY_FIELD."""
    with patch("imgbuild.documents.yaml_tree.read_limited", lambda _: json.dumps({"value": value}, **layout).encode()):
        return read_yaml(EVERY_FIELD.with_name("changed.yaml"))["value"]


def plan_of(tree, *, locked=False):
    """The plan of the stack `mine`. Sweeps over every field start from a tree, since parsing is most of the time."""
    with patch.object(definitions, "read_yaml", lambda path: tree if path == EVERY_FIELD else read_yaml(path)):
        cell = select(definitions.Definitions(EVERY_FIELD), Choice("mine"))
    return make_plan(LockFiles(Path("imgbuild.lock")).look_up(cell, stand_in_entry) if locked else Resolution(cell))


def lock_with_stand_ins(matrix):
    found = definitions.Definitions(matrix)
    locks = LockFiles(found.lock_path)
    with locks.transaction():
        locks.record(locks.look_up(select(found, Choice("mine")), stand_in_entry))
    return found.lock_path


def stand_in_entry(_slot, request, _found):
    """Stands in for the resolvers: made-up hashes that differ where the real ones would."""

    def sha(*parts):
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    metadata = {"version": "1.0", "build_requires": ["stand-in>=1"], "extras": {}}
    match request:
        case GitSource(pin=pin, submodules=submodules):
            below = {path: {"repository": request.repository, "commit": sha(path)[:40]} for path in submodules or ()}
            entry = {"kind": "git", "repository": request.repository, "pin": pin, "commit": sha(pin)[:40]}
            entry |= {"submodules": below, "metadata": metadata}
        case ImageSource(reference=reference):
            entry = {"kind": "image", "pin": reference, "digest": f"sha256:{sha(reference)}"}
        case PythonPackages(requirements=requirements):
            packages = {
                name_of(text): {"version": "1.0", "sha256": [sha(request.digest, text)]} for text in requirements
            }
            entry = {"kind": "python", "packages": packages}
        case _:
            entry = {"kind": "file", "filename": "stand-in.whl", "sha256": sha(request), "metadata": metadata}
    return _ENTRY.validate_python({"request": request.digest, **entry})
