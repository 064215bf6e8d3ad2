"""Judges GPU code: is each file whole, does it cover the archs, and how much of it serves none of them."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath

from rich.filesize import decimal

from imgbuild.audit.findings import Finding, Severity, counted, some, verdict
from imgbuild.audit.policy import matches, policy
from imgbuild.audit.scan.binary import ARCH_IN_NAME, Contents
from imgbuild.checks import Check
from imgbuild.reports.images import AuditReport, Binary

_ARCH_FOLDER = re.compile(rf"/(amd-)?({ARCH_IN_NAME.pattern})([-:_]?(xnack|sramecc)[+-])*/")


@dataclass(frozen=True)
class Subject:
    binaries: Mapping[str, Contents]
    owners: Mapping[str, str]
    archs: Sequence[str]
    # In an image, the distributions that imgbuild compiled. None for a path, where every fault is a failure.
    compiled: frozenset[str] | None = None
    root: str = ""  # an arch in the name of a folder above this one is ignored

    def severity(self, path: str, *, prebuilt: bool = False) -> Severity:
        ours = self.compiled is None or (self.owners.get(path) in self.compiled and not prebuilt)
        core = any(matches(path, (library.library, *library.kernels)) for library in policy().core.values())
        return "fail" if ours or core else "warn"

    def set_folder(self, path: str) -> str | None:
        """Where a library keeps one kernel file, or one folder of them, for each arch."""
        if not self.binaries[path].loose or path == self.root:
            return None
        if arch_folder := _ARCH_FOLDER.search(path, len(self.root)):
            return path[: arch_folder.start()]
        folder, name = posixpath.split(path)
        return folder if ARCH_IN_NAME.search(name) else None

    def package_note(self, path: str) -> str:
        return f" ({self.owners[path]})" if path in self.owners else ""


def audit_gpu_code(subject: Subject) -> AuditReport:
    binaries = [
        Binary(path, subject.owners.get(path), _archs(contents.targets), contents.targets, subject.set_folder(path))
        for path, contents in sorted(subject.binaries.items())
        if contents.targets
    ]
    checks = [_integrity(subject), _coverage(subject, binaries)]
    unused: Counter[str] = Counter()
    if subject.archs:
        for binary in binaries:
            for target, size in binary.targets.items():
                if not any(_runs_on(target, arch) for arch in subject.archs):
                    unused[_arch(target)] += size
        largest = some([f"{arch} {decimal(size)}" for arch, size in unused.most_common()])
        detail = f"{decimal(unused.total())} of GPU code is for other archs: {largest}"
        checks.append(Check("unused-archs", "pass", detail if unused else "no GPU code is for other archs"))
    return AuditReport(
        archs=list(subject.archs), checks=checks, binaries=binaries, unused_bytes=dict(unused.most_common())
    )


def _integrity(subject: Subject) -> Check:
    findings = [
        Finding(subject.severity(path), f"{path}{subject.package_note(path)} is damaged: {contents.damage}")
        for path, contents in subject.binaries.items()
        if contents.damage
    ]
    detail = f"no damage in {counted(len(subject.binaries), 'binary file')}"
    if unverified := sum(contents.unverified for contents in subject.binaries.values()):
        detail += f"; of {counted(unverified, 'compressed bundle')} only the header was read"
    return verdict("integrity", findings, detail)


def _coverage(subject: Subject, binaries: Sequence[Binary]) -> Check:
    holding = f"GPU code in {counted(len(binaries), 'file')}"
    if not subject.archs:
        return Check("gpu-code", "not-run", f"{holding}; name the archs that it must cover with --arch")
    findings = [*_lacking(subject, binaries), *_components(subject, binaries), *_missing_kernels(subject)]
    if not binaries and not findings:
        findings.append(Finding("warn", "no GPU code was found"))
    return verdict("gpu-code", findings, f"{holding} covers {', '.join(subject.archs)}")


def _lacking(subject: Subject, binaries: Sequence[Binary]) -> Iterator[Finding]:
    sets = defaultdict(list)
    for binary in binaries:
        if binary.set_folder is not None:
            sets[binary.set_folder].append(binary)
            continue
        contents = subject.binaries[binary.path]
        name, severity = binary.path + subject.package_note(binary.path), subject.severity(binary.path)
        yield from _judge(name, binary.targets, subject.archs, severity)
        # Large libraries limit some sources to some archs on purpose, but a stale object looks the same.
        if subject.compiled is None or binary.package in subject.compiled:
            for arch in subject.archs:
                if _covers(binary.targets, arch) and not all(_covers(group, arch) for group in contents.groups):
                    yield Finding("warn", f"{name} has {arch} code for only some of its source files")
    for folder, members in sets.items():
        files = some([member.path.removeprefix(f"{folder}/") for member in members], 2)
        name = f"the set {folder}/{subject.package_note(members[0].path)} of {files}"
        fails = any(subject.severity(member.path, prebuilt=True) == "fail" for member in members)
        targets = {target for member in members for target in member.targets}
        yield from _judge(name, targets, subject.archs, "fail" if fails else "warn")


def _judge(name: str, targets: Iterable[str], archs: Sequence[str], severity: Severity) -> Iterator[Finding]:
    targets = sorted(targets)
    if missing := [arch for arch in archs if not _covers(targets, arch)]:
        yield Finding(severity, f"{name} lacks {', '.join(missing)}: it has {some(_archs(targets), 12)}")
    for arch in archs:
        fitting = [target for target in targets if _runs_on(target, arch)]
        if fitting and all(policy().unusual_features.intersection(target.split(":")) for target in fitting):
            yield Finding("warn", f"{name} has only {some(fitting)}, which a GPU in its default mode cannot load")


def _components(subject: Subject, binaries: Sequence[Binary]) -> Iterator[Finding]:
    for package in subject.compiled or ():
        targets = {target for binary in binaries if binary.package == package for target in binary.targets}
        if not targets:
            yield Finding("fail", f"{package} should hold GPU code and holds none")
        elif missing := [arch for arch in subject.archs if not _covers(targets, arch)]:
            yield Finding("fail", f"{package} holds no code for {', '.join(missing)}")


def _missing_kernels(subject: Subject) -> Iterator[Finding]:
    """Finds a library that has lost all its per-arch files, which leaves no set to find incomplete."""
    loose = [path for path, contents in subject.binaries.items() if contents.loose]
    beside_packs = {PurePosixPath(path.rpartition("/.kpack/")[0]) for path in loose if "/.kpack/" in path}
    for path, contents in subject.binaries.items():
        if contents.split and beside_packs.isdisjoint(PurePosixPath(path).parents):
            yield Finding("warn", f"{path}{subject.package_note(path)} keeps its GPU code in packs that were not found")
    if subject.compiled is None:
        return
    for name, core in policy().core.items():
        library = next((path for path in subject.binaries if matches(path, [core.library])), None)
        if library and not core.kernels_optional and not any(matches(path, core.kernels) for path in loose):
            yield Finding("warn", f"{library}{subject.package_note(library)} has none of {name}'s kernel files")


def _arch(target: str) -> str:
    return target.partition(":")[0]


def _archs(targets: Iterable[str]) -> list[str]:
    return sorted(set(map(_arch, targets)))


@cache
def _runs_on(target: str, arch: str) -> bool:
    # A pack for a family is named like gfx120x.
    family = "gfx" + _arch(target).removeprefix("gfx").replace("x", "?")
    return matches(arch, policy().generic_targets.get(_arch(target), [family]))


def _covers(targets: Iterable[str], arch: str) -> bool:
    return any(_runs_on(target, arch) for target in targets)
