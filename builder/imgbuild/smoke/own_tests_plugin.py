"""The pytest plugin for a team's own tests. It gives them the image as `host`, and records each result as a check."""

import json
import os
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pytest
from testinfra.backend.base import BaseBackend, CommandResult
from testinfra.host import Host

from imgbuild.checks import Check, Status
from imgbuild.smoke.suite_input import HOST_VARIABLE, RESULTS_VARIABLE

_DETAIL_CHARACTERS = 2000


class _InImage(BaseBackend):  # type: ignore[misc]
    """testinfra has a backend for Docker, and none for Apptainer. This one serves both."""

    NAME = "image"

    def __init__(self, entrance: list[str]) -> None:
        super().__init__("image")
        self._entrance = entrance

    def run(self, command: str, *args: str, **_: Any) -> CommandResult:
        command = self.get_command(command, *args)
        result = self.run_local(shlex.join([*self._entrance, "/bin/sh", "-c", command]))
        result.command = self.encode(command)
        return result


@pytest.fixture(scope="session")
def host() -> Host:
    backend = _InImage(json.loads(os.environ[HOST_VARIABLE]))
    backend.set_host(host := Host(backend))
    return host


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.when == "call" or not report.passed:
        _record(report)


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if not report.passed:
        _record(report)


def _record(report: pytest.TestReport | pytest.CollectReport) -> None:
    status, detail = _verdict(report)
    check = Check(report.nodeid, status, detail[:_DETAIL_CHARACTERS])
    with Path(os.environ.get(RESULTS_VARIABLE, os.devnull)).open("a") as results:
        results.write(json.dumps(asdict(check)) + "\n")


def _verdict(report: pytest.TestReport | pytest.CollectReport) -> tuple[Status, str]:
    if report.passed:
        return "pass", "passed"
    if hasattr(report, "wasxfail"):
        return "warn", f"failed as expected: {report.wasxfail}".removesuffix(": ")
    if isinstance(report.longrepr, tuple):
        return "not-run", report.longrepr[2].removeprefix("Skipped: ")
    return "fail", str(getattr(report.longrepr, "reprcrash", None) or report.longreprtext[-_DETAIL_CHARACTERS:])
