import json

from imgbuild.checks import Check
from imgbuild.reports.base import SmokeCheck
from imgbuild.reports.build import BuildReport


def written(*checks):
    return json.loads(BuildReport(stack="mine", toolchain="small", archs=(), checks=list(checks)).to_json())["checks"]


def test_only_a_check_that_has_figures_gets_metrics():
    checks = written(
        Check("rule", "pass", ""), SmokeCheck("plain", "pass", ""), SmokeCheck("probe", "pass", "", {"x": 1})
    )
    assert [check.get("metrics", "absent") for check in checks] == ["absent", "absent", {"x": 1}]


def test_a_file_name_that_is_not_utf_8_can_be_reported():
    name = b"caf\xe9.so".decode(errors="surrogateescape")
    assert written(Check("integrity", "fail", name))[0]["detail"] == name
