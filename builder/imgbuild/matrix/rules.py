"""Judges a cell by the rules in data/rules.yaml."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal
from urllib.parse import unquote

from jinja2 import DictLoader
from jinja2.sandbox import SandboxedEnvironment
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from imgbuild.checks import Check
from imgbuild.documents.models import Model, validate
from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.errors import UsageError, require_known
from imgbuild.files import DATA
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.values import COMMIT
from imgbuild.templates import sandbox
from imgbuild.waivers import AUDIT_CHECKS, DISK_CHECK


class Rule(Model):
    about: tuple[str, ...] = ()
    """It applies only to stacks with these pins, and needs their versions."""
    finds: str
    """A Jinja template that names what breaks the rule, and is blank when nothing does."""
    level: Literal["fail", "warn"] = "fail"
    remedy: str
    reason: str
    source: str


class _Rulebook(Model):
    known_versions: dict[str, str]
    rules: dict[str, Rule]


@dataclass(frozen=True)
class _Wheel:
    name: str
    version: str
    pythons: frozenset[str]  # empty when it runs on any


def check_rules(cell: Cell, *, versions: Mapping[str, str], waive: tuple[str, ...] = ()) -> list[Check]:
    """`versions` are those that the lock knows, by pin. A waiver may also name a later check of the build."""
    book = _rulebook()
    waived = {*cell.stack.waive, *waive}
    waivable = {*book.rules, *AUDIT_CHECKS, DISK_CHECK}
    require_known("rule", waive, waivable, place="--waive")
    require_known("rule", cell.stack.waive, waivable, place=f"stack {cell.name}")
    stated = {name: _stated_version(cell, name) for name in cell.pins}
    # The lock takes a commit's version from the nearest tag, which a fork or a mirror may lack.
    of_commits = {name: _known_version(pin, book) for name, pin in cell.pins.items()}
    found = [*stated.items(), *versions.items(), *of_commits.items()]
    environment = cell.toolchain.env | cell.gathered("env") | cell.gathered("launch_env")
    sources = [cell.toolchain.wheel_folder, cell.toolchain.index, *cell.pins.values(), *cell.stack.indexes.values()]
    sources += [component.wheel for component in cell.components.values()]
    facts = {
        "archs": cell.archs,
        "pins": cell.pins,
        "versions": {name: version for name, version in found if _is_version(version)},
        "wheels": [_wheel(name, pin, cell.places[name]) for name, pin in cell.pins.items() if pin.endswith(".whl")],
        "toolchain": cell.toolchain,
        "toolchains": cell.toolchains_on_offer,
        "components": cell.components,
        "loose_ends": cell.loose_ends,
        "env": {name: value for name, value in environment.items() if value is not None},
        "wheel_sources": [url for url in sources if url and "://" in url],
        "from_index": sorted(
            {Requirement(text).name for text in cell.stack.pip}
            | {cell.distribution(name) for name in cell.components.keys() - cell.built.keys()}
        ),
    }
    return [
        _judge(name, rule, facts, waived=name in waived)
        for name, rule in book.rules.items()
        if cell.pins.keys() >= set(rule.about)
    ]


def _judge(name: str, rule: Rule, facts: dict[str, Any], *, waived: bool) -> Check:
    if unknown_versions := [pin for pin in rule.about if pin not in facts["versions"]]:
        return Check(name, "not-run", f"the version of {unknown_versions[0]} is not known until it is locked")
    if not (found := _render(f"{name}.finds", facts)):
        return Check(name, "pass", "")
    remedy = _render(f"{name}.remedy", facts)
    detail = f"{found} {rule.reason} {remedy} Source: {rule.source}"
    return Check(name, "warn", f"waived: {detail}") if waived else Check(name, rule.level, detail)


def _stated_version(cell: Cell, name: str) -> str | None:
    pin = cell.pins[name].removeprefix("==")
    if pin.endswith(".whl"):
        return _wheel(name, pin, cell.places[name]).version
    return str(Version(pin)) if _is_version(pin) and not COMMIT.fullmatch(cell.pins[name]) else None


def _known_version(pin: str, book: _Rulebook) -> str | None:
    # Either of the two may be the shorter form of the hash.
    commits = (commit for commit in book.known_versions if commit.startswith(pin) or pin.startswith(commit))
    return next((book.known_versions[commit] for commit in commits), None) if COMMIT.fullmatch(pin) else None


def _is_version(text: str | None) -> bool:
    """A prebuilt base may hold a package whose version is of no standard form."""
    try:
        Version(text or "")
    except InvalidVersion:
        return False
    return True


def _wheel(name: str, pin: str, place: str) -> _Wheel:
    try:
        _, version, _, tags = parse_wheel_filename(unquote(pin.rsplit("/", 1)[-1]))
    except (InvalidWheelFilename, InvalidVersion) as error:
        raise UsageError(f"'{pin}' is not a wheel's file name", place=place, remedy="Copy the whole name.") from error
    pythons = {f"3.{tag.interpreter[3:]}" for tag in tags if tag.abi.startswith("cp3")}
    return _Wheel(name, str(version), frozenset(pythons))


def _within(version: str, specifier: str) -> bool:
    return SpecifierSet(specifier).contains(version, prereleases=True)


def _extract(text: str, pattern: str) -> str:
    return found[1] if (found := re.search(pattern, text)) else ""


def _release(version: str) -> str:
    """AMD writes 7.2 in some places and 7.2.0 in others."""
    return re.sub(r"(\.0)+$", "", _extract(version, r"([\d.]*\d)"))


@cache
def _jinja() -> SandboxedEnvironment:
    rules = _rulebook().rules.items()
    texts = {f"{name}.{part}": getattr(rule, part) for name, rule in rules for part in ("finds", "remedy")}
    environment = sandbox(DictLoader(texts))
    environment.tests["within"] = _within
    environment.filters |= {"extract": _extract, "release": _release}
    return environment


def _render(template: str, facts: dict[str, Any]) -> str:
    return " ".join(_jinja().get_template(template).render(facts).split())


@cache
def _rulebook() -> _Rulebook:
    path = DATA / "rules.yaml"
    return validate(_Rulebook, read_yaml(path), place=str(path))
