"""Adds what an image's manifest knows to an explanation: the versions involved, and the rules that they break."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from imgbuild.checks import Check
from imgbuild.explain.signatures import load_catalogue
from imgbuild.manifest import Manifest
from imgbuild.matrix.version_rules import PLATFORM, Contents, Package, check_versions, subjects_of, under_usual_names
from imgbuild.reports.images import ExplainReport
from imgbuild.versions import as_version

_AS_MODULE = re.compile(r"(?:-packages/|')([a-z][a-z0-9-]+)")
_WORD = re.compile(r"[a-z][a-z0-9-]+")


def with_image(report: ExplainReport, manifest: Manifest, env: Mapping[str, str]) -> ExplainReport:
    packages = _packages(manifest)
    checks = check_versions(Contents(packages, manifest.archs, env))
    broken = [check for check in checks if check.status in ("fail", "warn")]
    about = {signature.cause: signature.about for signature in load_catalogue().signatures}

    def involved(names: Iterable[str], text: str) -> tuple[dict[str, str], list[Check]]:
        text = text.replace("_", "-")
        # Many packages have an everyday word for a name, so in prose only a component's counts.
        named = {*_AS_MODULE.findall(text), *manifest.components.keys() & set(_WORD.findall(text))}
        own = {*names, *named} & packages.keys()
        rules = [check for check in broken if subjects_of(check.name) & own - PLATFORM]
        names = own.union(*(subjects_of(check.name) for check in rules)) & packages.keys()
        return {name: str(packages[name]) for name in sorted(names) if str(packages[name])}, rules

    findings = []
    for finding in report.findings:
        versions, rules = involved(about[finding.cause], finding.text)
        findings.append(replace(finding, versions=versions, rules=rules))
    if unknown := report.unknown:
        versions, rules = involved((), "\n".join([*unknown.traceback, unknown.text]))
        unknown = replace(unknown, versions=versions, rules=rules)
    return ExplainReport(findings=findings, unknown=unknown, broken_rules=broken)


def _packages(manifest: Manifest) -> dict[str, Package]:
    held = {name: version for entry in manifest.lock.values() for name, version in entry.get("holds", {}).items()}
    packages = {name: Package(version, is_from_base=True) for name, version in under_usual_names(held).items()}
    stated = {**manifest.packages, "python": manifest.python, "rocm": manifest.rocm}
    packages |= {name: Package(version) for name, version in under_usual_names(stated).items()}
    for name, part in manifest.components.items():
        commit = None if as_version(part.pin) and not (part.commit or "").startswith(part.pin) else part.commit
        date = manifest.lock.get(name, {}).get("date")
        packages[name] = Package(as_version(part.version or ""), commit, date, is_built=bool(part.key))
    return packages
