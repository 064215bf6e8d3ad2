"""Audits a folder, a wheel or a library. This needs no engine."""

from collections.abc import Collection, Sequence
from pathlib import Path

from imgbuild.audit.gpu_code import Subject, audit_gpu_code
from imgbuild.audit.packages import find_owners
from imgbuild.audit.scan.binary import Contents
from imgbuild.audit.scan.snapshot import VERIFIED_IN_PATH, Snapshot
from imgbuild.audit.scan.sources import add_file, add_folder
from imgbuild.errors import UsageError
from imgbuild.reports.images import AuditReport
from imgbuild.waivers import with_waivers


def audit_path(path: Path, archs: Sequence[str] = (), *, waive: Collection[str] = ()) -> AuditReport:
    snapshot, root = Snapshot(), str(path.absolute())
    if path.is_dir():
        add_folder(snapshot, root, VERIFIED_IN_PATH)
    elif path.is_file():
        add_file(snapshot, root, VERIFIED_IN_PATH)
        if not snapshot.binaries and path.suffix != ".whl":
            snapshot.binaries[root] = Contents(damage="it is no library, code object or wheel")
    else:
        raise UsageError("it is neither a file nor a folder", place=str(path))
    report = audit_gpu_code(Subject(snapshot.binaries, find_owners(snapshot), archs, root=root))
    return report.model_copy(update={"checks": with_waivers(report.checks, waive)})
