"""A probe that downloads gets the site's way out, and its figures reach the reports."""

import json
import uuid

import pytest

from support.cli import imgbuild
from support.projects import package
from support.repositories import write_files

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_toolchain")]

PROBE = """
import os, urllib.request
from probes.verdict import Verdict, report

def self_test():
    print(os.environ["http_proxy"], open(os.environ["SSL_CERT_FILE"]).read())
    speed = float(urllib.request.urlopen("http://files.invalid/speed").read())
    report(lambda: Verdict("pass", "fetched", {"speed": speed, "loss": float("nan")}))
"""


def test_the_proxy_and_the_certificates_reach_it_and_its_metrics_come_back(project, web, tag, tmp_path):
    probe = {"module": "self_test", "args": ["fetcher"], "downloads": ["a number"]}
    project.add("fetcher", package("fetcher", code=f"# {uuid.uuid4()}{PROBE}"), imports=[], probes={"fetch": probe})
    project("build", "--no-smoke", "-t", tag)
    write_files(web.root, {"speed": "1.5"})
    write_files(tmp_path, {"ca.pem": "the site's certificates"})
    web.proxy_login = ("builder", "s3cret")
    site = {
        "IMGBUILD_PROXY": web.url.replace("//", "//builder:s3cret@"),
        "IMGBUILD_CA_BUNDLE": str(tmp_path / "ca.pem"),
    }

    run = imgbuild(
        "smoke", tag, "--online", "--report-dir", tmp_path, "--json", env=site | {"IMGBUILD_NETWORK": "host"}
    )

    assert run.named("checks")["fetch"]["metrics"] == {"speed": 1.5, "loss": None}
    assert json.loads((tmp_path / "smoke.json").read_text())["checks"] == run.json["checks"]
    log = (tmp_path / "smoke-fetch.log").read_text()
    assert ("the site's certificates" in log, "s3cret" in log) == (True, False)
