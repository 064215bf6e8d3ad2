"""What each artefact took when this user last built it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from imgbuild.digests import digest
from imgbuild.files import cache_dir, write_atomically
from imgbuild.matrix.cell import Cell
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.plan import Plan
from imgbuild.reports.matrix import LastBuild

if TYPE_CHECKING:
    from imgbuild.reports.build import ArtefactResult


def last_build(cell: Cell, artefact: Artefact) -> LastBuild | None:
    with suppress(OSError, ValueError, TypeError):
        return LastBuild(**json.loads(_record(cell, artefact).read_bytes()))
    return None


def note_builds(plan: Plan, results: Iterable["ArtefactResult"]) -> None:
    for result in (one for one in results if (one.action, one.status) == ("build", "done")):
        hits, misses = (result.ccache.hits, result.ccache.misses) if result.ccache else (0, 0)
        facts = LastBuild(result.seconds, date.today().isoformat(), hits, misses)
        with suppress(OSError):
            write_atomically(_record(plan.resolution.cell, plan.artefacts[result.name]), json.dumps(asdict(facts)))


def _record(cell: Cell, artefact: Artefact) -> Path:
    """Not by its key, since what matters is how long the next one may take. Stacks share all but their last parts."""
    stack = cell.name if artefact.kind in ("foundation", "image") else ""
    subject = [artefact.name, cell.toolchain_name, artefact.inputs.get("archs"), artefact.inputs.get("kernels"), stack]
    return cache_dir() / "last-builds" / digest(subject)
