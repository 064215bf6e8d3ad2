"""Tells imgbuild's own files and output from source, since with `path: .` they lie side by side."""

import json
import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from imgbuild.errors import UsageError
from imgbuild.files import cache_dir

# Lists what `render` wrote in its folder, each file with its fingerprint.
RENDERED = ".imgbuild-rendered.json"

_OWN_NAMES = ("imgbuild.lock", ".*.lock.*", RENDERED)  # the second is a lock that is being written
_BESIDE_SMOKE_JSON = ("smoke.xml", "smoke-*.log")
_COPY_OF_A_SOURCE = re.compile(r"components/[^/]+/(source|patches)/|toolchain/files/")
_REPORT_START = b'{\n  "schema": 1,\n'


@dataclass(frozen=True)
class OwnFiles:
    settings: frozenset[Path] = frozenset()  # the matrix, its fragments of Dockerfile and the lock
    secrets: frozenset[Path] = frozenset()  # the site's files that may hold credentials

    def in_folder(self, folder: Path) -> set[Path]:
        """Its files and folders that are imgbuild's own. `folder` has no link in its path."""
        known = {*self.settings, cache_dir().resolve()}
        names = (*_OWN_NAMES, *(_BESIDE_SMOKE_JSON if _is_report(folder / "smoke.json") else ()))
        streams = _files_printed_to()
        return {
            path
            for path in folder.iterdir()
            if path in known
            or any(fnmatch(path.name, name) for name in names)
            or (streams and file_id(path) in streams)
            or (path.suffix == ".json" and _is_report(path))
        }


def rendered_in(folder: Path) -> dict[Path, str]:
    """What `render` has written into this folder, with each file's fingerprint."""
    with suppress(OSError, ValueError, AttributeError):
        listed = json.loads((folder / RENDERED).read_bytes())
        return {folder / name: mark for name, mark in listed.items() if ".." not in name.split("/") and name[0] != "/"}
    return {}


def is_rendered_copy(path: Path, folder: Path) -> bool:
    """Whether it lies where a rendering in `folder` has its copy of a source. A matrix may name that as a source."""
    return bool(_COPY_OF_A_SOURCE.match(f"{path.relative_to(folder)}/")) if path.is_relative_to(folder) else False


def file_id(path: Path) -> tuple[int, int] | None:
    """The same for every name of one file."""
    with suppress(OSError):
        found = path.lstat()
        return found.st_dev, found.st_ino
    return None


def _files_printed_to() -> set[tuple[int, int]]:
    """As with `imgbuild build >build.log`, which grows while the source is read."""
    found = set()
    for descriptor in (1, 2):
        with suppress(OSError):
            if stat.S_ISREG((stream := os.fstat(descriptor)).st_mode):
                found.add((stream.st_dev, stream.st_ino))
    return found


def _is_report(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(len(_REPORT_START)) == _REPORT_START and _is_document(path.read_bytes())
    return False


def _is_document(text: bytes) -> bool:
    # Only now, because making these models would slow every `plan`.
    from imgbuild.reports.base import CellsReport, ChecksReport, Report
    from imgbuild.reports.build import BuildReport
    from imgbuild.reports.matrix import LockReport, PlanReport, RenderReport, ShowReport

    of_cells: tuple[type[Report], ...] = (CellsReport[BuildReport], CellsReport[PlanReport])
    models: list[type[Report]] = [BuildReport, PlanReport, ChecksReport, LockReport, RenderReport, ShowReport]
    for model in (*models, *of_cells):
        with suppress(UsageError):
            report = model.parse(text, place="")
            if report.model_fields_set != {"schema_version"}:
                return True
    return False
