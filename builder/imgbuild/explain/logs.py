"""Explains a log in one pass."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from imgbuild.errors import UsageError
from imgbuild.explain.blocks import blocks_of
from imgbuild.explain.faults import Faults
from imgbuild.explain.first_error import FirstError
from imgbuild.explain.signatures import load_catalogue
from imgbuild.reports.images import ExplainReport, LogFinding


def explain_file(path: Path) -> list[LogFinding]:
    with opened(path) as stream:
        return explain_stream(stream, name=str(path))


def explain_stream(stream: io.BufferedReader, *, name: str) -> list[LogFinding]:
    return explain(stream, name=name).findings


def explain(stream: io.BufferedReader, *, name: str) -> ExplainReport:
    faults, first = Faults(load_catalogue()), FirstError()
    for block in blocks_of(stream, name=name):
        first.read(block, recovered_at=faults.read(block))
    findings, error = faults.findings, first.error
    # A symptom does not explain an error that came before it, and a mere warning explains none.
    symptoms = (finding for finding in findings if "WARN" not in finding.text.upper())
    is_unknown = error and not faults.has_cause and all(error.line < symptom.line for symptom in symptoms)
    return ExplainReport(findings=findings, unknown=error if is_unknown else None)


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        raise UsageError(f"cannot read the log: {error.strerror}", place=str(path)) from error
