"""The smoke tests. The session runs this file with pytest; each test is one check."""

import json
import os
import shlex
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pytest
import testinfra
from pydantic import TypeAdapter

from imgbuild.checks import Status
from imgbuild.explain.logs import explain_file
from imgbuild.network.site import Site, load_site
from imgbuild.reports.base import SmokeCheck
from imgbuild.smoke.output import copy_output
from imgbuild.smoke.suite_input import JOB_VARIABLE, WORK_FOLDER, SuiteInput, gpus_given
from imgbuild.versions import is_version

JOB = SuiteInput.model_validate_json(Path(os.environ[JOB_VARIABLE]).read_text())
SITE = load_site({}) if JOB.online else Site()  # an online probe may print the proxy's password

_INVENTORY_SECONDS = 600
_TIMED_OUT = (124, 137)
_IMPORT_CHECKS = {"imports": "imports", "gpu-imports": "gpu_imports"}


class Checker:
    """Runs one check's commands in the container that has so many GPUs, and ends its test with a status."""

    def __init__(self, name: str, gpus: int = JOB.gpus) -> None:
        self._name = name
        self._gpus = gpus
        self._log = JOB.logs / f"smoke-{name}.log"

    def run(self, module: str, *args: str, seconds: int) -> tuple[int, Any]:
        """Its exit code, and the result that it printed."""
        seconds = min(seconds, int(JOB.deadline - time.time()))
        if seconds < 1:
            self.conclude("fail", "the time limit was used up before it started")
        command = shlex.join(["timeout", "-k5", str(seconds), JOB.python, "-m", f"probes.{module}", *args])
        container, started = JOB.containers[self._gpus], time.monotonic()
        # Through files, so that a process which the probe leaves behind cannot hold the pipe open.
        host = testinfra.get_host(f"docker://{container}")
        exit_code = host.run(f"cd {WORK_FOLDER} && rm -f out err && {command} >out 2>err").rc
        timed_out = exit_code in _TIMED_OUT and time.monotonic() - started >= seconds
        result = copy_output(container, self._log, SITE)
        if timed_out:
            self.conclude("fail", f"did not end within {seconds} s")
        if result is None:
            self.conclude(
                "fail", f"ended with exit code {exit_code} and no result" if exit_code else "printed no result"
            )
        return exit_code, result

    def inventory(self, *args: str) -> Any:
        exit_code, result = self.run("inventory", "--marked", *args, seconds=_INVENTORY_SECONDS)
        if exit_code:
            self.conclude("fail", f"Python ended with exit code {exit_code}")
        return result

    def need_gpus(self, count: int) -> None:
        if count > JOB.gpus:
            self.conclude("not-run", f"needs {count} GPUs, and found {JOB.gpus}" if JOB.gpus else JOB.why_no_gpu)

    def conclude(self, status: Status, detail: str, metrics: dict[str, float | None] | None = None) -> None:
        if status == "fail" and self._log.exists():
            causes = [f"{finding.cause} {finding.fix}" for finding in explain_file(self._log)[:1]]
            detail = " ".join([f"{detail}.", *causes, f"Log: {self._log}"])
        detail = SITE.redacted(detail)
        with JOB.results.open("a") as results:
            results.write(json.dumps(asdict(SmokeCheck(self._name, status, detail, metrics or {}))) + "\n")
        if status == "fail":
            pytest.fail(detail, pytrace=False)
        if status == "not-run":
            pytest.skip(detail)


def test_versions() -> None:
    check = Checker("versions")
    inventory = check.inventory()
    found = inventory["packages"] | {"python": inventory["python"], "rocm": inventory["rocm"]}
    if JOB.expected is None:
        summary = ", ".join(f"{name} {part.version}" for name, part in JOB.components.items())
        return check.conclude("not-run", f"no manifest to compare with; found Python {found['python']}, {summary}")
    wrong = [
        f"{name} is {found.get(name) or 'missing'}, not {version}"
        for name, version in JOB.expected.items()
        if not is_version(found.get(name) or "", version, prefix=True)
    ]
    return check.conclude("fail" if wrong else "pass", "; ".join(wrong) or f"{len(JOB.expected)} as pinned")


@pytest.mark.parametrize(
    "name", [name for name, kind in _IMPORT_CHECKS.items() if any(getattr(c, kind) for c in JOB.components.values())]
)
def test_imports(name: str) -> None:
    check = Checker(name)
    check.need_gpus(int(name == "gpu-imports"))
    groups = [",".join(modules) for part in JOB.components.values() if (modules := getattr(part, _IMPORT_CHECKS[name]))]
    failed = check.inventory(*groups)
    check.conclude("fail" if failed else "pass", "; ".join(failed) or ", ".join(",".join(groups).split(",")))


@pytest.mark.parametrize("name", list(JOB.probes))
def test_probe(name: str) -> None:
    probe = JOB.probes[name]
    check = Checker(name, gpus_given(probe, JOB.gpus))
    check.need_gpus(probe.gpus)
    if probe.downloads and not JOB.online:
        check.conclude("not-run", f"downloads {', '.join(probe.downloads)}; allow that with `smoke --online`")
    exit_code, result = check.run(probe.module, *probe.args, seconds=probe.timeout)
    try:
        verdict = TypeAdapter(SmokeCheck).validate_python({**result, "name": name})
    except (ValueError, TypeError):
        return check.conclude("fail", "printed a result that cannot be read")
    if exit_code and verdict.status != "fail":
        return check.conclude(
            "fail", f"ended with exit code {exit_code} after saying: {verdict.detail}", verdict.metrics
        )
    return check.conclude(verdict.status, verdict.detail, verdict.metrics)
