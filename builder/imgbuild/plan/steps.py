"""What the programs in dockerfiles/steps contribute to a key: what they do, and not what they say."""

import ast
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from imgbuild.digests import digest
from imgbuild.files import DOCKERFILES, cache_dir, write_atomically
from imgbuild.plan.rendering import without_comments

_SHAPE_NOTHING = {"log.py", "progress.py", "jobs.py"}
_IMPORT = re.compile(r"^ *(?:from|import) (\w+)", re.M)
_SHELL_COMMENT_OR_MESSAGE = re.compile(r"""\s*(#(?!!).*|echo "[^"`$]*" >&2)?""")


def steps_key(stages: str) -> str:
    """For Dockerfile stages, with every step that they run and all that those use."""
    found: dict[str, str] = {}
    unread = _steps_named_in(stages := without_comments(stages))
    while unread:
        if (name := unread.pop()) not in found:
            found[name], *used = _behaviour_of_step(name).split()
            unread += used
    return digest([stages, found])


def behaviour(name: str, source: str) -> Any:
    """The program as JSON data, without its comments, its layout and its messages."""
    if name.endswith(".py"):
        return _outline(ast.parse(source))
    return [line for line in source.splitlines() if not _SHELL_COMMENT_OR_MESSAGE.fullmatch(line)]


@cache
def _behaviour_of_step(name: str) -> str:
    """Its digest, then the steps that it uses.

    Parsing the steps would take a twentieth of a `plan`, so each answer is kept under all that decides it.
    """
    source = (DOCKERFILES / "steps" / name).read_text(encoding="utf-8")
    kept = cache_dir() / "steps" / digest([name, source, Path(__file__).read_text(encoding="utf-8")])
    with suppress(OSError, ValueError):
        return str(json.loads(kept.read_bytes()))  # as JSON, so that a damaged file does not pass for an answer
    deeds = behaviour(name, source)
    found = " ".join([digest(deeds), *_steps_named_in(json.dumps(deeds), _IMPORT.findall(source))])
    with suppress(OSError):
        write_atomically(kept, json.dumps(found))
    return found


def _steps_named_in(text: str, modules: Iterable[str] = ()) -> list[str]:
    modules = [*modules, *re.findall(r"step\.sh (\w+)", text)]
    return sorted({*re.findall(r"\b\w+\.(?:py|sh)\b", text), *(f"{one}.py" for one in modules)} & _shaping_steps())


@cache
def _shaping_steps() -> set[str]:
    return {step.name for step in (DOCKERFILES / "steps").iterdir()} - _SHAPE_NOTHING


def _outline(node: Any) -> Any:
    """`ast.dump` would give other keys on another Python, because releases add fields. So empty ones are left out."""
    match node:
        case list():
            return [_outline(item) for item in node if not _is_only_words(item)]
        case ast.Call(func=ast.Attribute(value=ast.Name(id="log"), attr="fail")):
            return "log.fail"  # it ends the step, whatever its words
        case ast.JoinedStr():  # early releases of 3.12 add empty parts to an f-string
            return ["JoinedStr", _outline([part for part in node.values if getattr(part, "value", None) != ""])]
        case ast.AST():
            fields = ((name, _outline(value)) for name, value in ast.iter_fields(node) if value is not None)
            return [type(node).__name__, {name: value for name, value in fields if value != []}]
    return repr(node)


def _is_only_words(node: Any) -> bool:
    match node:
        case ast.Expr(value=ast.Constant(value=str())):  # a docstring
            return True
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id="log"), attr=function))):
            return function != "fail"
        case ast.Import(names=[ast.alias(name="log")]):
            return True
    return False
