"""Runs one check, wherever the image runs, and judges what comes of it."""

import shlex
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, get_args

from imgbuild.checks import Check, Status
from imgbuild.smoke.portable.output import copy_output, end_of
from imgbuild.smoke.portable.subject import Probe, Subject
from imgbuild.versions import is_version
from imgbuild.waivers import WAIVED

_INVENTORY_SECONDS = 600
_QUOTED_LINES = 15
_TIMED_OUT = (124, 137)
_SIGNALLED = 128  # a shell adds it to the number of the signal that ended a command


@dataclass(frozen=True)
class Setting:
    """Where and how the checks run. An entrance is the words that make a command run in the image."""

    entrances: dict[int, list[str]]  # by the number of GPUs that the command gets
    users_entrances: dict[int, list[str]]  # the same, as the image's own user
    python: str
    work_folder: str  # in the image. It holds the probes
    script_folder: str  # in the image. A team's scripts start in it
    logs: Path
    deadline: float  # by time.time()
    gpus: int  # how many the tests may use
    why_no_gpu: str
    online: bool


@dataclass(frozen=True)
class Outcome(Check):
    metrics: dict[str, float | None] = field(default_factory=dict)


class _Concluded(Exception):  # noqa: N818 (it is no error)
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


@dataclass
class Checker:
    name: str
    subject: Subject
    setting: Setting
    redacted: Callable[[str], str] = str
    causes_in: Callable[[Path], Sequence[str]] = lambda _log: ()

    def check(self) -> Outcome:
        try:
            if self._probe:
                self._check_probe(self._probe)
            elif self.name in self.subject.imports:
                self._check_imports()
            self._check_versions()
        except _Concluded as concluded:
            return concluded.outcome

    @property
    def _probe(self) -> Probe | None:
        return self.subject.probes.get(self.name)

    @property
    def _log(self) -> Path:
        return self.setting.logs / f"smoke-{self.name}.log"

    @property
    def _unfinished(self) -> Status:
        """If the null GPU breaks down, that says nothing of the image."""
        return "not-run" if self._probe and self._probe.module == "gpu_load" else "fail"

    def _check_versions(self) -> NoReturn:
        inventory, expected = self._inventory(), self.subject.expected
        found = inventory["packages"] | {"python": inventory["python"], "rocm": inventory["rocm"]}
        if expected is None:
            summary = ", ".join(map(" ".join, self.subject.found.items()))
            self._conclude("not-run", f"no manifest to compare with; found Python {found['python']}, {summary}")
        wrong = [
            f"{name} is {found.get(name) or 'missing'}, not {version}"
            for name, version in expected.items()
            if not is_version(found.get(name) or "", version, prefix=True)
        ]
        self._conclude("fail" if wrong else "pass", "; ".join(wrong) or f"{len(expected)} as pinned")

    def _check_imports(self) -> NoReturn:
        self._need_gpus(int(self.name == "gpu-imports"))
        failed = self._inventory(*(groups := self.subject.imports[self.name]))
        self._conclude("fail" if failed else "pass", "; ".join(failed) or ", ".join(",".join(groups).split(",")))

    def _check_probe(self, probe: Probe) -> NoReturn:
        self._need_gpus(probe.gpus)
        if probe.downloads and not self.setting.online:
            self._conclude("not-run", f"downloads {', '.join(probe.downloads)}; allow that with `smoke --online`")
        if probe.script:
            self._check_script(probe.script, *probe.args, seconds=probe.timeout)
        exit_code, result = self._run(probe.module, *probe.args, seconds=probe.timeout)
        if not _is_verdict(result):
            self._conclude("fail", "printed a result that cannot be read")
        status, detail = result["status"], result["detail"]
        if exit_code and status != "fail":
            status, detail = "fail", f"ended with exit code {exit_code} after saying: {detail}"
        self._conclude(status, detail, result.get("metrics"))

    def _check_script(self, script: str, *args: str, seconds: int) -> NoReturn:
        """As the image's user and in its folder, since that is how the team will use it."""
        program = {".py": [self.setting.python, "-u"], ".sh": ["bash"]}.get(Path(script).suffix, [])
        exit_code, _ = self._execute([*program, script, *args], seconds, is_script=True)
        if exit_code:
            self._conclude("fail", f"ended with exit code {exit_code}")
        self._conclude("pass", end_of(self._log, lines=1) or "ended with exit code 0")

    def _inventory(self, *args: str) -> Any:
        exit_code, result = self._run("inventory", "--marked", *args, seconds=_INVENTORY_SECONDS)
        if exit_code:
            self._conclude("fail", f"Python ended with exit code {exit_code}")
        return result

    def _run(self, module: str, *args: str, seconds: int) -> tuple[int, Any]:
        """Its exit code, and the result that it printed."""
        exit_code, result = self._execute([self.setting.python, "-m", f"probes.{module}", *args], seconds)
        if result is None:
            ending = f"ended with exit code {exit_code} and no result" if exit_code else "printed no result"
            self._conclude(self._unfinished, ending)
        return exit_code, result

    def _execute(self, command: list[str], seconds: int, *, is_script: bool = False) -> tuple[int, Any]:
        """The command prints to files, so that a process which it leaves behind cannot hold a pipe open."""
        setting, work = self.setting, shlex.quote(self.setting.work_folder)
        seconds = min(seconds, int(setting.deadline - time.time()))
        if seconds < 1:
            self._conclude(self._unfinished, "the time limit was used up before it started")
        gpus = self._probe.gpus_given(setting.gpus) if self._probe else setting.gpus
        line = (
            f"rm -f {work}/out {work}/err && cd {shlex.quote(setting.script_folder) if is_script else work} && "
            f"exec timeout -k5 {seconds} {shlex.join(command)} 2>{work}/err >{work}/out {'2>&1' * is_script}"
        )
        entrances, started = setting.users_entrances if is_script else setting.entrances, time.monotonic()
        exit_code = _exit_code([*entrances[gpus], "sh", "-c", line])
        timed_out = exit_code in _TIMED_OUT and time.monotonic() - started >= seconds
        result = copy_output(setting.entrances[gpus], setting.work_folder, self._log, self.redacted)
        if timed_out:
            self._conclude(self._unfinished, f"did not end within {seconds} s")
        return exit_code, result

    def _need_gpus(self, count: int) -> None:
        if count > (gpus := self.setting.gpus):
            self._conclude("not-run", f"needs {count} GPUs, and found {gpus}" if gpus else self.setting.why_no_gpu)

    def _conclude(self, status: Status, detail: str, metrics: dict[str, float | None] | None = None) -> NoReturn:
        if status == "fail" and self._log.exists():
            detail = " ".join([f"{detail}.", *self.causes_in(self._log)[:1], f"Log: {self._log}"])
            if self._probe and self._probe.script and (end := end_of(self._log, lines=_QUOTED_LINES)):
                detail += f"\n{end}"
        if status == "fail" and self.name in self.subject.waived:
            status, detail = "warn", WAIVED + detail
        raise _Concluded(Outcome(self.name, status, self.redacted(detail), metrics or {}))


def _exit_code(command: Sequence[str]) -> int:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            code = process.wait()
        finally:
            process.terminate()  # unlike a kill, `timeout` passes this on to the probe
    return code if code >= 0 else _SIGNALLED - code


def _is_verdict(result: Any) -> bool:
    match result:
        case {"status": status, "detail": str()} if status in get_args(Status):
            metrics = result.get("metrics", {})
            return isinstance(metrics, dict) and all(isinstance(one, int | float | None) for one in metrics.values())
    return False
