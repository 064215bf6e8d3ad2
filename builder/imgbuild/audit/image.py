"""Audits an image. A report without a failure is kept, so that asking again costs nothing."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name
from rich.filesize import decimal

from imgbuild import __version__
from imgbuild.audit import python_checks, runtime_checks
from imgbuild.audit.findings import counted, some
from imgbuild.audit.gpu_code import Subject, audit_gpu_code
from imgbuild.audit.hip_runtime import check_hip_runtime
from imgbuild.audit.linking import check_linking
from imgbuild.audit.policy import POLICY_FILE
from imgbuild.audit.survey import Survey, surveyed
from imgbuild.checks import Check, failures
from imgbuild.engine.engine import Engine
from imgbuild.engine.images import HistoryStep
from imgbuild.engine.opened import ImageFile, OpenedImage, open_image
from imgbuild.files import cache_dir, write_atomically
from imgbuild.reports.images import AuditReport, Size
from imgbuild.waivers import AUDIT_CHECKS, with_waivers

_CHECKS = (
    python_checks.check_torch,
    python_checks.check_cuda_wheels,
    python_checks.check_versions,
    python_checks.check_duplicates,
    python_checks.check_amdsmi,
    runtime_checks.check_compilers,
    runtime_checks.check_variables,
    runtime_checks.check_path,
)
_STEP_WIDTH = 100
_BYTECODE = re.compile(r"__pycache__/([^/.]+)\.[^/]+\.pyc$")


def audit_image(
    engine: Engine, image: str, archs: Sequence[str] | None = None, *, waive: Collection[str] = ()
) -> AuditReport:
    """`archs` default to those in the image's manifest. `waive` adds to the waivers that its stack left there."""
    opened, asked = open_image(engine, image), sorted(archs or ())
    if isinstance(opened, ImageFile):  # its report depends on this host's programs too
        return _audit(opened, asked, waive)
    kept = cache_dir() / "audit" / f"{audit_key(opened.info.id, asked, sorted(AUDIT_CHECKS.intersection(waive)))}.json"
    with suppress(OSError, ValueError):
        return AuditReport.model_validate_json(kept.read_bytes())
    report = _audit(opened, asked, waive)
    # A failure may be the host's, such as a probe killed for memory, so it is always looked at again.
    if not failures(report.checks):
        with suppress(OSError, ValueError):
            write_atomically(kept, report.model_dump_json())
    return report


def _audit(image: OpenedImage, archs: Sequence[str], waive: Collection[str]) -> AuditReport:
    with surveyed(image) as survey:
        report = judge(survey, archs, waive)
    report.layers, report.packages = _layers(image.history()), _packages(survey)
    report.checks.append(_size(report.layers, report.packages))
    return report


def audit_key(*subject: object) -> str:
    """Changes with the subject, and with the audit's own code and policy."""
    key = hashlib.sha256(repr((__version__, *subject)).encode())
    for source in (POLICY_FILE, *sorted(Path(__file__).parent.rglob("*.py"))):
        key.update(source.read_bytes())
    return key.hexdigest()


def judge(survey: Survey, archs: Sequence[str], waive: Collection[str], *, with_linking: bool = True) -> AuditReport:
    compiled: frozenset[str] = frozenset()
    if manifest := survey.manifest:
        archs, waive = archs or manifest.archs, {*waive, *manifest.waived}
        parts = {canonicalize_name(part.distribution or name): part for name, part in manifest.components.items()}
        holding = {survey.owners.get(path) for path, contents in survey.snapshot.binaries.items() if contents.targets}
        compiled = frozenset(
            name for name, part in parts.items() if part.gpu_code or (part.may_hold_gpu_code and name in holding)
        )
    report = audit_gpu_code(Subject(survey.snapshot.binaries, survey.owners, archs, compiled))
    linking = [check_linking(survey)] if with_linking else []
    checks = [*report.checks, check_hip_runtime(survey, archs), *linking, *(check(survey) for check in _CHECKS)]
    return report.model_copy(update={"checks": with_waivers(checks, waive)})


def _layers(history: Sequence[HistoryStep]) -> list[Size]:
    steps = (step for step in reversed(history) if step.size > 0)
    return [Size(" ".join(step.command.split())[:_STEP_WIDTH] or step.comment, step.size) for step in steps]


def _packages(survey: Survey) -> list[Size]:
    sizes: Counter[str] = Counter()
    for path, (_, size) in survey.snapshot.entries.items():
        if size and ".whl/" not in path:
            owner = survey.owners.get(path) or survey.owners.get(_BYTECODE.sub(r"\1.py", path), "(no package)")
            sizes[owner] += size
    return [Size(name, size) for name, size in sizes.most_common()]


def _size(layers: Sequence[Size], packages: Sequence[Size]) -> Check:
    total = decimal(sum(layer.bytes for layer in layers))
    largest = some([f"{package.name} {decimal(package.bytes)}" for package in packages], 3)
    return Check("size", "pass", f"{total} in {counted(len(layers), 'layer')}: {largest}")
