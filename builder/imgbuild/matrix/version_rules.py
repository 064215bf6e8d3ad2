"""Judges a set of versions by the rules in data/version-rules.yaml."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from typing import Literal

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from imgbuild.checks import Check, Status
from imgbuild.documents.models import Model, validate
from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.files import DATA
from imgbuild.matrix import values as v
from imgbuild.versions import as_version

_ARCH, _ANY = "arch", "any"
_LATE = 999
PLATFORM = frozenset({"python", "rocm", "torch", "triton"})
# Whether a package meets a condition, from the least sure to the surest. A row is as sure as its weakest condition.
_NO, _UNLOCKED_PACKAGE, _UNLOCKED_PIN, _PERHAPS, _YES = range(5)


@dataclass(frozen=True)
class Package:
    """What is known of one pin or Python package of an image."""

    version: str | None = None
    commit: str | None = None  # or its start. None for a release's tag
    date: str | None = None  # of that commit
    is_pinned: bool = False  # to a source, or by the toolchain. Otherwise the resolver chooses it
    is_built: bool = False  # from source
    is_from_base: bool = False

    @property
    def is_release(self) -> bool:
        return bool(self.version) and not (self.commit and Version(self.version or "").is_devrelease)

    def __str__(self) -> str:
        if self.is_release or not (self.commit and (self.date or not self.version)):
            return self.version or ""
        return self.commit[:9] + (f" of {self.date}" if self.date else "")


@dataclass(frozen=True)
class Contents:
    packages: Mapping[str, Package]  # `rocm` and `python` among them
    archs: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)


class KnownCommit(Model):
    version: str | None = None
    date: v.Day | None = None


class _Since(Model):
    """For a project whose commits cannot be told apart by their versions."""

    releases: str | None = None
    main_from: v.Day | None = None
    commits: tuple[str, ...] = ()
    """Those that a report names."""


class _Rule(Model):
    never: tuple[dict[str, str | _Since], ...]
    """Each row is a combination that breaks: a range or `any` for each package, and maybe a pattern for `arch`."""
    compiled: str | None = None
    """It applies only where imgbuild builds this component."""
    softened_by: dict[str, str] = {}
    """Variables of the image that make it a warning."""
    evidence: Literal["source or several reports", "one report"] = "source or several reports"
    level: Literal["fail", "warn"] = "fail"
    finds: str | None = None
    """Names what breaks, with {PACKAGE} for its version."""
    reason: str
    remedy: str
    source: str


class Rulebook(Model):
    aliases: dict[str, tuple[str, ...]]
    known_commits: dict[str, KnownCommit]
    rules: dict[str, _Rule]


@cache
def rulebook() -> Rulebook:
    path = DATA / "version-rules.yaml"
    return validate(Rulebook, read_yaml(path), place=str(path))


def known_commit(pin: str) -> KnownCommit:
    known = rulebook().known_commits.items() if v.COMMIT.fullmatch(pin) else ()
    return next((facts for commit, facts in known if _is_same_commit(commit, pin)), KnownCommit())


def under_usual_names(versions: Mapping[str, str]) -> dict[str, str]:
    """Without those of no standard form, which a prebuilt base may hold."""
    usual = {alias: name for name, aliases in rulebook().aliases.items() for alias in aliases}
    return {usual.get(name, name): version for name, version in versions.items() if as_version(version)}


def subjects_of(rule: str) -> set[str]:
    return {name for row in rulebook().rules[rule].never for name in row}


def check_versions(contents: Contents) -> Iterator[Check]:
    """Leaves out the rules for packages that the image lacks, or that no lock has chosen yet."""
    for name, rule in rulebook().rules.items():
        rows = [row for row in rule.never if row.keys() - {_ARCH} <= contents.packages.keys()]
        if not rows or (rule.compiled and not contents.packages[rule.compiled].is_built):
            continue
        judged = [({part: _meets(contents, part, row[part]) for part in row}, row) for row in rows]
        answers, row = max(judged, key=lambda one: min(one[0].values()))
        if (certainty := min(answers.values())) == _NO:
            yield Check(name, "pass", "")
        elif certainty == _UNLOCKED_PIN:
            unknown = min(answers, key=answers.__getitem__)
            lacks_date = isinstance(row[unknown], _Since)  # as the first release's locks do
            what, when = ("date", "locked, or updated") if lacks_date else ("version", "locked")
            yield Check(name, "not-run", f"the {what} of {unknown} is not known until it is {when}")
        elif certainty != _UNLOCKED_PACKAGE:
            yield _broken(name, rule, row, contents, is_certain=certainty == _YES)


def _broken(name: str, rule: _Rule, row: Mapping[str, str | _Since], contents: Contents, *, is_certain: bool) -> Check:
    packages = {part: contents.packages[part] for part in row if part != _ARCH}
    archs = [arch for arch in contents.archs if fnmatchcase(arch, str(row.get(_ARCH, "")))]
    first, *others = [*(f"{part} {package}".strip() for part, package in packages.items()), *archs]
    found = rule.finds.format_map(packages) if rule.finds else f"{first} does not go with {' and '.join(others)}."
    # What the base holds and nothing pins may never be used, unless it is the platform itself.
    is_inherited = all(package.is_from_base for package in packages.values()) or any(
        package.is_from_base and not package.is_pinned for part, package in packages.items() if part not in PLATFORM
    )
    is_softened = bool(rule.softened_by) and rule.softened_by.items() <= contents.env.items()
    is_sure = is_certain and rule.evidence != "one report" and not (is_inherited or is_softened)
    status: Status = rule.level if is_sure else "warn"
    opening = "From the base: " * is_inherited + "Perhaps, as a commit lies between two releases: " * (not is_certain)
    return Check(name, status, f"{opening}{found} {rule.reason} {rule.remedy} Source: {rule.source}")


def _meets(contents: Contents, name: str, condition: str | _Since) -> int:
    if name == _ARCH:
        return _YES * any(fnmatchcase(arch, str(condition)) for arch in contents.archs)
    package = contents.packages[name]
    unknown = _UNLOCKED_PIN if package.is_pinned else _UNLOCKED_PACKAGE
    if isinstance(condition, str):
        return _YES if condition == _ANY else _is_within(package, condition) if package.version else unknown
    if package.commit and any(_is_same_commit(package.commit, commit) for commit in condition.commits):
        return _YES
    if package.is_release and condition.releases:
        return _is_within(package, condition.releases)
    if package.is_release or not condition.main_from:
        return _NO
    return _YES * (package.date >= condition.main_from) if package.date else unknown


def _is_within(package: Package, specifier: str) -> int:
    """A pre-release counts as the release that it leads to. A commit lies somewhere between two releases."""
    *start, last = release = (version := Version(package.version or "")).release
    candidates = [release]
    if not package.is_release and version.post is None:
        while start and not last:
            last = start.pop()
        candidates.append((*start, max(last - 1, 0), _LATE))
    elif package.commit:
        candidates.append((*release, 0, _LATE))
    inside = [".".join(map(str, candidate)) in _range(specifier) for candidate in candidates]
    return _YES if all(inside) else _PERHAPS if any(inside) else _NO


@cache
def _range(specifier: str) -> SpecifierSet:
    return SpecifierSet(specifier)


def _is_same_commit(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)
