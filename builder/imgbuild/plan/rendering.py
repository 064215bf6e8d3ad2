"""Fills the templates. Every value goes through a filter that keeps it text."""

import json
import re
import shlex
from functools import cache, partial
from typing import Any

from jinja2 import FileSystemLoader
from jinja2.sandbox import SandboxedEnvironment

from imgbuild.files import DOCKERFILES
from imgbuild.plan.artefact import argument_for
from imgbuild.templates import sandbox


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.j2").render(values).strip() + "\n"


def without_comments(stages: str) -> str:
    """For keys. Only the template's own comments go: a script's text is left as written."""
    return re.sub(r"(?ms)(<<'(\w+)'\n.*?^\2$)|^#[^\n]*\n", lambda found: found[1] or "", stages)


def _words(value: Any) -> str:
    """One shell word, or a list of them."""
    return shlex.quote(value) if isinstance(value, str) else shlex.join(value)


def _literal(value: str) -> str:
    """A quoted ENV, ARG or LABEL value in which nothing is expanded."""
    return '"' + re.sub(r'([\\"$])', r"\\\1", value) + '"'


def _heredoc(text: str) -> str:
    end = "EOF"
    while end in text:
        end += "_"
    return f"<<'{end}'\n{text.rstrip()}\n{end}"


@cache
def _environment() -> SandboxedEnvironment:
    environment = sandbox(FileSystemLoader(DOCKERFILES / "templates"))
    environment.filters |= {
        "sh": _words,
        "literal": _literal,
        "heredoc": _heredoc,
        "json": partial(json.dumps, sort_keys=True),
    }
    environment.globals |= {"rebuilt": partial(argument_for, purpose="REBUILT")}
    return environment
