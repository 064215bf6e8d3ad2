"""The smoke tests. The session runs this file with pytest; each test is one check."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import pytest

from imgbuild.explain.logs import explain_file
from imgbuild.network.site import Site, load_site
from imgbuild.smoke.portable.checker import Checker
from imgbuild.smoke.suite_input import JOB_VARIABLE, SuiteInput

JOB = SuiteInput.model_validate_json(Path(os.environ[JOB_VARIABLE]).read_text())
SITE = load_site({}) if JOB.setting.online else Site()  # an online probe may print the proxy's password


def test_versions() -> None:
    _check("versions")


@pytest.mark.parametrize("name", list(JOB.subject.imports))
def test_imports(name: str) -> None:
    _check(name)


@pytest.mark.parametrize("name", list(JOB.subject.probes))
def test_probe(name: str) -> None:
    _check(name)


def _check(name: str) -> None:
    outcome = Checker(name, JOB.subject, JOB.setting, SITE.redacted, _causes_in).check()
    with JOB.results.open("a") as results:
        results.write(json.dumps(asdict(outcome)) + "\n")
    if outcome.status == "fail":
        pytest.fail(outcome.detail, pytrace=False)
    if outcome.status == "not-run":
        pytest.skip(outcome.detail)


def _causes_in(log: Path) -> list[str]:
    return [f"{finding.cause} {finding.fix}" for finding in explain_file(log)]
