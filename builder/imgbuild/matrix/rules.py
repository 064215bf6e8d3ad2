"""Judges a cell by the rules in data/rules.yaml, and then by the version rules."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

from jinja2 import DictLoader
from jinja2.sandbox import SandboxedEnvironment
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from imgbuild.checks import Check
from imgbuild.documents.models import Model, validate
from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.errors import require_known
from imgbuild.files import DATA
from imgbuild.matrix import version_rules
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.known_versions import Locked, packages_of, wheel_of
from imgbuild.templates import sandbox
from imgbuild.waivers import AUDIT_CHECKS, DISK_CHECK, SMOKE_CHECKS, WAIVED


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
    rules: dict[str, Rule]


def check_rules(
    cell: Cell, *, versions: Mapping[str, str], waive: tuple[str, ...] = (), locked: Locked | None = None
) -> list[Check]:
    """`versions` are those that the lock knows, by pin. A waiver may also name a later check of the build."""
    book = _rulebook()
    waivable = {*book.rules, *version_rules.rulebook().rules, *AUDIT_CHECKS, *SMOKE_CHECKS, DISK_CHECK}
    require_known("rule", waive, waivable, place="--waive")
    require_known("rule", cell.stack.waive, waivable, place=f"stack {cell.name}")
    packages = packages_of(cell, versions, locked or Locked())
    environment = cell.toolchain.env | cell.gathered("env") | cell.gathered("launch_env")
    sources = [cell.toolchain.wheel_folder, cell.toolchain.index, *cell.pins.values(), *cell.stack.indexes.values()]
    sources += [component.wheel for component in cell.components.values()]
    facts: dict[str, Any] = {
        "archs": cell.archs,
        "pins": cell.pins,
        "versions": {name: package.version for name, package in packages.items() if package.version},
        "wheels": [wheel_of(cell, name) for name, pin in cell.pins.items() if pin.endswith(".whl")],
        "toolchain": cell.toolchain,
        "toolchains": cell.toolchains_on_offer,
        "components": cell.components,
        "loose_ends": cell.loose_ends,
        "env": {name: value for name, value in environment.items() if value is not None},
        "wheel_sources": [url for url in sources if url and "://" in url],
        "from_index": sorted(
            {one.name for one in map(Requirement, cell.stack.pip) if not one.url}
            | {cell.distribution(name) for name in cell.components.keys() - cell.built.keys()}
        ),
    }
    checks = [_judge(name, rule, facts) for name, rule in book.rules.items() if cell.pins.keys() >= set(rule.about)]
    checks += version_rules.check_versions(version_rules.Contents(packages, cell.archs, facts["env"]))
    waived = {*cell.stack.waive, *waive}
    return [
        Check(check.name, "warn", WAIVED + check.detail)
        if check.name in waived and check.status in ("fail", "warn")
        else check
        for check in checks
    ]


def _judge(name: str, rule: Rule, facts: dict[str, Any]) -> Check:
    if unknown_versions := [pin for pin in rule.about if pin not in facts["versions"]]:
        return Check(name, "not-run", f"the version of {unknown_versions[0]} is not known until it is locked")
    if not (found := _render(f"{name}.finds", facts)):
        return Check(name, "pass", "")
    return Check(name, rule.level, f"{found} {rule.reason} {_render(f'{name}.remedy', facts)} Source: {rule.source}")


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
