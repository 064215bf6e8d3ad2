"""A team's own pytest files, with this machine standing in for the image."""

import time
from xml.etree import ElementTree

import pytest

from imgbuild.network.site import Site
from imgbuild.smoke.own_tests import run_own_tests
from support.matrices import refusal
from support.repositories import write_files

OUTCOMES = """
import pytest

@pytest.fixture
def untidy():
    yield
    raise OSError("left a mess")

def test_host(host, greeting):
    assert host.check_output("echo hello") == greeting

def test_wrong(host):
    assert host.check_output("echo 1") == "2"

def test_skipped():
    pytest.skip("needs RDMA")

@pytest.mark.xfail(reason="known")
def test_known():
    assert False

def test_teardown(untidy):
    assert untidy is None
"""
SITE = Site(proxy="http://me:hunter2@proxy.example.invalid")
CONFTEST = "import pytest\n@pytest.fixture\ndef greeting(): return 'hello'\n"


def run(folder, files, seconds=120):
    write_files(folder, files)
    junit = folder / "smoke.xml"
    junit.write_text("<testsuites><testsuite><testcase name='ours'/></testsuite></testsuites>")
    checks = run_own_tests(folder / "tests", ["env"], SITE, deadline=time.time() + seconds, scratch=folder, junit=junit)
    cases = {case.get("name"): [part.tag for part in case] for case in ElementTree.parse(junit).iter("testcase")}
    return {check.name.rpartition("::")[2]: check for check in checks}, cases


def test_each_test_is_a_check_in_both_reports(tmp_path):
    around = {"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--cov'", "conftest.py": "import absent"}
    checks, cases = run(tmp_path, {"tests/test_team.py": OUTCOMES, "tests/conftest.py": CONFTEST, **around})
    assert {name: check.status for name, check in checks.items()} == {
        "test_host": "pass",
        "test_wrong": "fail",
        "test_skipped": "not-run",
        "test_known": "warn",
        "test_teardown": "fail",
    }
    assert checks["test_wrong"].name == "test_team.py::test_wrong"
    assert "test_team.py:13: AssertionError: assert '1' == '2'" in checks["test_wrong"].detail
    assert checks["test_skipped"].detail == "needs RDMA"
    assert (cases["ours"], cases["test_host"], cases["test_wrong"]) == ([], [], ["failure"])
    assert sorted(path.name for path in (tmp_path / "tests").iterdir()) == ["conftest.py", "test_team.py"]


@pytest.mark.parametrize(("body", "seconds"), [("os._exit(3)", 120), ("time.sleep(600)", 1)])
def test_tests_that_do_not_end_fail(tmp_path, body, seconds):
    checks, cases = run(tmp_path, {"tests/test_a.py": f"import os, time\ndef test_a(): {body}"}, seconds)
    assert (checks["tests"].status, cases["tests"]) == ("fail", ["failure"])


@pytest.mark.parametrize(
    ("files", "words"),
    [({"checks.py": "def test_a(): pass"}, "holds no test"), ({"test_a.py": "import torch_absent"}, "torch_absent")],
)
@pytest.mark.parametrize("command", ["build", "smoke"])
def test_tests_that_cannot_run_are_refused_before_the_engine_is_asked(tmp_path, command, files, words):
    write_files(tmp_path, files)
    error = refusal(command, "starter", "--tests", tmp_path)
    assert (error["place"], words in error["cause"]) == (str(tmp_path), True)


def test_a_build_does_not_drop_them_in_silence(tmp_path):
    assert "exclude each other" in refusal("build", "starter", "--no-smoke", "--tests", tmp_path)["cause"]
    assert "give it once" in refusal("build", "starter", "--tests", tmp_path, "--tests", tmp_path)["cause"]


def test_the_sites_passwords_reach_no_report(tmp_path):
    checks, cases = run(tmp_path, {"tests/test_a.py": "def test_a(): raise OSError('http://me:hunter2@proxy')"})
    written = [checks["test_a"].detail, *(path.read_text() for path in tmp_path.glob("smoke*"))]
    assert [("***" in text, "hunter2" in text) for text in written] == [(True, False)] * 3
    assert cases["test_a"] == ["failure"]
