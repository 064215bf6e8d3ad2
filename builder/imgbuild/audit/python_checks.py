"""Are the image's Python packages the right ones?"""

import re
from collections import defaultdict
from collections.abc import Iterator

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from imgbuild.audit import tree
from imgbuild.audit.findings import Finding, Severity, counted, some, verdict
from imgbuild.audit.packages import DEB
from imgbuild.audit.policy import matches, policy
from imgbuild.audit.survey import Survey
from imgbuild.checks import Check
from imgbuild.versions import is_version

# Importing it loads ROCm's library and binds its functions, none of which needs a GPU.
_AMDSMI = """import amdsmi
version = getattr(amdsmi, "amdsmi_get_lib_version", dict)()
print("\\n", version.get("year") or version.get("major") or "unknown")"""


def check_torch(survey: Survey) -> Check:
    name, manifest = "torch-build", survey.manifest
    required = bool(manifest and manifest.rocm_torch)
    text = survey.snapshot.texts.get(survey.find_on_python_path("torch/version.py") or "")
    if text is None:
        return Check(name, "fail" if required else "not-run", "torch is not installed")
    built_for = dict(re.findall(r"^(hip|cuda)\b[^=\n]*= *['\"]([^'\"]+)", text, re.MULTILINE))
    if "hip" in built_for:
        return Check(name, "pass", f"torch is a ROCm build, for HIP {built_for['hip']}")
    remedy = "install a ROCm wheel, and the packages that depend on it with --no-deps"
    if "cuda" in built_for:
        return Check(name, "fail", f"torch is a build for CUDA {built_for['cuda']}: {remedy}")
    if manifest and not required:
        return Check(name, "pass", "torch is a CPU build, as the stack says")
    return Check(name, "fail" if required else "warn", f"torch is a CPU build: {remedy}")


def check_cuda_wheels(survey: Survey) -> Check:
    findings = [
        Finding("fail", f"{name} {copies[0].version} is part of the CUDA runtime", survey.inherits(name))
        for name, copies in survey.distributions.items()
        if matches(name, policy().cuda_wheels)
    ]
    return verdict("cuda-wheels", findings, f"none among {counted(len(survey.distributions), 'Python package')}")


def check_duplicates(survey: Survey) -> Check:
    findings = [*_rivals(survey), *_clashes(survey)]
    for name, copies in survey.distributions.items():
        if len(copies) > 1:
            # pip cannot remove the OS's copy of a package, so many sound images just install another in front.
            owners = (survey.owners.get(tree.resolve(survey.snapshot, copy.record), "") for copy in copies[1:])
            usual = not survey.manifest and all(owner.startswith(DEB) for owner in owners)
            # With no Python to ask, the copies may belong to separate environments.
            apart = not survey.python and len({copy.record.rpartition("/")[0] for copy in copies}) == len(copies)
            places = ", ".join(f"{copy.version} at {copy.record}" for copy in copies)
            severity: Severity = "warn" if usual or apart else "fail"
            inherited = len(copies) <= len(survey.base.versions_of(name))
            findings.append(Finding(severity, f"{name} is present more than once: {places}", inherited))
    return verdict("duplicates", findings, "each Python package is present once")


def _clashes(survey: Survey) -> Iterator[Finding]:
    by_owners = defaultdict(list)
    for path, owners in survey.manifest.clashes.items() if survey.manifest else ():
        by_owners[owners].append(path)
    for owners, paths in by_owners.items():
        yield Finding("warn", f"{' and '.join(owners)} each ship {some(paths)}, and the image has {owners[-1]}'s")


def _rivals(survey: Survey) -> Iterator[Finding]:
    torch = survey.installed("torch")
    for rivals in policy().rivals:
        present = [found for name in rivals if (found := survey.installed(name))]
        if len(present) > 1:
            yield Finding("warn", f"{' and '.join(found.name for found in present)} overwrite one another")
        for written in torch.requires if torch and present else ():
            try:
                wanted = Requirement(written)
            except InvalidRequirement:
                continue
            name, found = canonicalize_name(wanted.name), present[0]
            fits = found.name == name and wanted.specifier.contains(found.version, prereleases=True)
            if name in rivals and len(present) == 1 and not fits:
                yield Finding("warn", f"torch came with {name}{wanted.specifier}, not {found.name} {found.version}")


def check_versions(survey: Survey) -> Check:
    if not (manifest := survey.manifest):
        return Check("manifest-versions", "not-run", "the image has no manifest")
    stated = [(part.distribution, part.version, True) for part in manifest.components.values() if part.distribution]
    stated += [(name, version, False) for name, version in manifest.packages.items()]
    findings = []
    for name, version, prefix in stated:
        if not (found := survey.installed(name)):
            findings.append(Finding("fail", f"{name} is in the manifest but not installed"))
        elif version and not is_version(found.version, version, prefix=prefix):
            findings.append(Finding("fail", f"{name} is {found.version}, but the manifest says {version}"))
    python = survey.python.version if survey.python else None if survey.obstacle else "missing"
    for name, actual, version in (("Python", python, manifest.python), ("ROCm", survey.installed_rocm, manifest.rocm)):
        if actual and not is_version(actual, version, prefix=True):
            findings.append(Finding("fail", f"{name} is {actual}, but the manifest says {version}"))
    count = len({canonicalize_name(name) for name, _, _ in stated})
    return verdict(
        "manifest-versions", findings, f"{'Python and ' * bool(python)}{counted(count, 'package')} equal the manifest"
    )


def check_amdsmi(survey: Survey) -> Check:
    name, found = "amdsmi-fit", survey.installed("amdsmi")
    remedy = "install the one in ROCm's share/amd_smi"
    for_gpu = not survey.manifest or survey.manifest.rocm_torch
    users = [user for user in policy().need_amdsmi if for_gpu and survey.installed(user)]

    def fault(text: str, severity: Severity = "fail") -> Check:
        involved = [*users, "amdsmi"] if found else users
        inherited = bool(involved) and all(map(survey.inherits, involved))
        return verdict(name, [Finding(severity, f"{text}: {remedy}", inherited)], "")

    if not found and not survey.find_on_python_path("amdsmi"):
        if users:
            return fault(f"{users[0]} finds no GPU without amdsmi")
        return Check(name, "not-run", "amdsmi is not installed")
    if not survey.python:
        return Check(name, "not-run", survey.why_no_python)
    probe = survey.python.run(_AMDSMI)
    if probe.exit_code:
        reason = (probe.stderr.strip().splitlines() or [f"exit code {probe.exit_code}"])[-1]
        return fault(f"amdsmi cannot load ROCm's library ({reason})")
    library = probe.stdout.split()[-1]
    rocm = survey.installed_rocm or (survey.manifest.rocm if survey.manifest else "")
    # ROCm's own copy is numbered like the library, and the published wheel like ROCm.
    if not found or found.version.split(".")[0] == library or found.version.split(".")[:2] == rocm.split(".")[:2]:
        return Check(name, "pass", f"amdsmi loads version {library} of its library")
    severity: Severity = "fail" if rocm and found.version.split(".")[0] != rocm.split(".")[0] else "warn"
    detail = f"amdsmi {found.version} fits neither ROCm {rocm or '(unknown)'} nor version {library} of its library"
    return fault(detail, severity)
