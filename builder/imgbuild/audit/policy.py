"""The shape of data/audit.yaml, which explains each field."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from typing import Literal

from pydantic import BaseModel, ConfigDict
from ruamel.yaml import YAML

from imgbuild.files import DATA

POLICY_FILE = DATA / "audit.yaml"


class _Rules(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class CoreLibrary(_Rules):
    library: str
    kernels: tuple[str, ...]
    kernels_optional: bool = False


class VariableRule(_Rules):
    names: tuple[str, ...]
    value: re.Pattern[str] = re.compile(".")
    absent_program: bool = False
    status: Literal["warn", "fail"]
    why: str


class MissingLibrary(_Rules):
    names: tuple[str, ...]
    why: str


class Policy(_Rules):
    core: dict[str, CoreLibrary]
    generic_targets: dict[str, tuple[str, ...]]
    unusual_features: frozenset[str]
    watched_links: tuple[str, ...]
    cuda_wheels: tuple[str, ...]
    rivals: tuple[tuple[str, ...], ...]
    need_amdsmi: tuple[str, ...]
    tools: dict[str, tuple[str, ...]]
    jit_tools: tuple[str, ...]
    compile_at_run_time: dict[str, tuple[str, ...]]
    compile_optionally: tuple[str, ...]
    missing_libraries: tuple[MissingLibrary, ...]
    settled_by: dict[str, tuple[str, ...]]
    variables: tuple[VariableRule, ...]


@cache
def policy() -> Policy:
    return Policy.model_validate(YAML(typ="safe").load(POLICY_FILE))


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
