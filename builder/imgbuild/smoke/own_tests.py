"""A team's own pytest files. They run on this machine, and reach the image through testinfra's `host`."""

import json
import os
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

from imgbuild.errors import UsageError
from imgbuild.network.site import Site
from imgbuild.reports.base import SmokeCheck
from imgbuild.smoke.portable.output import end_of
from imgbuild.smoke.pytest_process import read_results, run_pytest
from imgbuild.smoke.suite_input import HOST_VARIABLE, RESULTS_VARIABLE

_COLLECTING_SECONDS = 120
_NO_TESTS = 5  # pytest's exit code


def require_tests(folder: Path) -> None:
    """Before a build, so that a slip in them costs no compile."""
    with tempfile.TemporaryDirectory(prefix="imgbuild-") as scratch:
        log, deadline = Path(scratch, "log"), time.time() + _COLLECTING_SECONDS
        exit_code = _run(folder, ["--collect-only", "--quiet", "--tb=short"], {}, log, deadline)
        if exit_code == _NO_TESTS:
            raise UsageError("holds no test", place=str(folder), remedy="pytest looks for test_NAME() in test_NAME.py.")
        if exit_code != 0:
            remedy = (
                "They run on this machine. For code that must run in the image, use host.run() or a probe's script."
            )
            raise UsageError(f"its tests cannot be read\n{end_of(log, lines=15)}", place=str(folder), remedy=remedy)


def run_own_tests(
    folder: Path, entrance: list[str], site: Site, *, deadline: float, scratch: Path, junit: Path
) -> list[SmokeCheck]:
    """A check for each test. They are also added to the JUnit report, and their log lies beside it."""
    results, own_junit, log = scratch / "tests.jsonl", scratch / "tests.xml", junit.with_name("smoke-own_tests.log")
    results.write_text("")
    variables = {HOST_VARIABLE: json.dumps(entrance), RESULTS_VARIABLE: str(results)}
    exit_code = _run(folder, [f"--junitxml={own_junit}", "-o", "junit_suite_name=tests"], variables, log, deadline)
    for file in filter(Path.exists, (results, own_junit, log)):
        _redact(file, site)
    # A test that passes and then fails in its teardown is listed twice.
    checks = {check.name: check for check in read_results(results)}
    is_whole = exit_code == int(any(check.status == "fail" for check in checks.values()))
    why = "the time limit was used up" if exit_code is None else f"pytest ended with exit code {exit_code}"
    cut_short = [] if is_whole else [SmokeCheck("tests", "fail", f"{why}. Log: {log}")]
    _add_to_junit(junit, own_junit, cut_short)
    return [*checks.values(), *cut_short]


def _run(folder: Path, arguments: list[str], variables: dict[str, str], log: Path, deadline: float) -> int | None:
    """Only the folder's own settings count: those of a project around it may need plugins that are not here."""
    folder = folder.absolute()
    settings = folder / "pytest.ini" if (folder / "pytest.ini").is_file() else os.devnull
    own = ["-p", "imgbuild.smoke.own_tests_plugin", f"--rootdir={folder}", f"--confcutdir={folder}", f"-c={settings}"]
    variables = {**variables, "PYTHONDONTWRITEBYTECODE": "1"}
    return run_pytest([*own, *arguments, str(folder)], variables, log=log, deadline=deadline)


def _redact(file: Path, site: Site) -> None:
    """With --online the container has the proxy's password."""
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8") as copy,
        file.open("r+", encoding="utf-8", errors="replace") as text,
    ):
        copy.writelines(map(site.redacted, text))
        copy.seek(0)
        text.seek(0)
        text.writelines(copy)
        text.truncate()


def _add_to_junit(junit: Path, own: Path, failures: list[SmokeCheck]) -> None:
    report = ElementTree.parse(junit).getroot() if junit.exists() else ElementTree.Element("testsuites")
    report.extend(ElementTree.parse(own).getroot() if own.exists() else ())
    for check in failures:
        suite = ElementTree.SubElement(report, "testsuite", name=check.name, tests="1", failures="1")
        ElementTree.SubElement(
            ElementTree.SubElement(suite, "testcase", name=check.name), "failure"
        ).text = check.detail
    ElementTree.ElementTree(report).write(junit, encoding="utf-8", xml_declaration=True)
