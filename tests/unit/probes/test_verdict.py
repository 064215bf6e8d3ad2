import json
import math

import pytest

from probes.verdict import MARKER, Verdict, decide, report


def reported(probe, capsys):
    with pytest.raises(SystemExit) as stop:
        report(probe)
    last_line = capsys.readouterr().out.splitlines()[-1]
    assert last_line.startswith(MARKER)
    return stop.value.code, json.loads(last_line.removeprefix(MARKER))


@pytest.mark.parametrize(("status", "code"), [("pass", 0), ("warn", 0), ("not-run", 0), ("fail", 1)])
def test_only_a_failure_exits_1(status, code, capsys):
    assert reported(lambda: Verdict(status, "figures"), capsys) == (code, {"status": status, "detail": "figures"})


def test_an_exception_is_a_failure_on_one_line(capsys):
    def probe():
        print("an open line", end="")
        raise RuntimeError("no kernel image\n  is available")

    assert reported(probe, capsys) == (1, {"status": "fail", "detail": "RuntimeError: no kernel image is available"})


def test_figures_that_json_cannot_hold_become_null(capsys):
    _, result = reported(lambda: Verdict("fail", "", {"loss": math.nan, "norm": math.inf, "steps": 2}), capsys)
    assert result["metrics"] == {"loss": None, "norm": None, "steps": 2}


def test_a_verdict_names_the_faults_that_are_present():
    assert decide("3 steps", {"slow": False}) == Verdict("pass", "3 steps")
    assert decide("3 steps", {"slow": True, "cold": False, "wet": True}) == Verdict("fail", "slow; wet (3 steps)")
