"""Real failures in the middle of a build. Each leaves no tag and nothing running, and the next run goes on."""

import json
import os
import signal
import subprocess
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.cli import IMGBUILD
from support.projects import built, compiling, package
from support.services import docker, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_toolchain")]


class Gate:
    """Holds a build step, after its first compile, until the test opens it."""

    def __init__(self, web):
        self._file = web.root / uuid.uuid4().hex
        self._web = web
        fetch = f"python -c \"import urllib.request as u; u.urlopen('{web.url}/{self._file.name}')\" 2>/dev/null"
        self.script = f"echo 'int v{self._file.name};' >own.c; cc -c own.c; until {fetch}; do sleep 0.3; done"

    def wait_for_step(self):
        wait_until(lambda: f"/{self._file.name}" in self._web.requests)

    def open(self):
        self._file.touch()

    def step_processes(self):
        found = []
        for command_line in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                found += [command_line.parent] if self._file.name.encode() in command_line.read_bytes() else []
        return found


@pytest.fixture
def gate(web):
    yield (gate := Gate(web))
    gate.open()


@contextmanager
def building(project, *flags, env=None):
    project.save()
    command = [*IMGBUILD, "build", "mine", "--json", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=project.folder, env=os.environ | (env or {}), **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def ending(process):
    stdout, stderr = process.communicate(timeout=120)
    return process.returncode, json.loads(stdout or "{}"), stderr


def assert_goes_on(project, gate, env=None):
    gate.open()
    run = project("build", "--only=held", env=env)
    assert built(run) == ["held"]
    assert run.named("artefacts")["held"]["ccache"]["misses"] == 0


@pytest.mark.parametrize(("sent", "exit_code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_signal_in_mid_compile(project, gate, tag, sent, exit_code):
    project.add("held", build=compiling(gate.script))
    with building(project, "-t", tag) as process:
        gate.wait_for_step()
        process.send_signal(sent)
        code, _, stderr = ending(process)
    assert code == exit_code
    assert "Traceback" not in stderr
    wait_until(lambda: not gate.step_processes(), seconds=15)
    assert not docker("images", "--quiet", tag)
    assert_goes_on(project, gate)


def test_a_compiler_killed_for_memory_is_tried_again_with_fewer_jobs(project, gate):
    unique = uuid.uuid4().hex  # or ccache would spare the compiler
    hungry = f"python -c \"print('int v{unique}[] = {{', '1,' * 2_000_000, '}};')\" >big.c"
    project.add("held", build=compiling(f"{hungry}; {gate.script}; cc -fsyntax-only big.c", memory_per_job=0.1))
    with building(project, "--only=held", "--max-jobs=2") as process:
        gate.wait_for_step()
        groups = dict(line.split(":", 2)[1:] for line in (gate.step_processes()[0] / "cgroup").read_text().split())
        limit = f"memory{groups['memory']}/memory.limit_in_bytes" if "memory" in groups else f".{groups['']}/memory.max"
        Path("/sys/fs/cgroup", limit).write_text(str(70 << 20))
        gate.open()
        code, document, stderr = ending(process)
    assert code == 0, stderr
    assert "killed for memory; going on with 1 jobs" in stderr
    assert document["artefacts"][-1]["ccache"]["hits"] == 2


@pytest.fixture
def on_old_engine(project, store, old_engine):
    project("build", "--only=toolchain", "--only=build-tools", "--store", store)
    project("build", "--only=toolchain", "--only=build-tools", "--store", store, env=old_engine.env)
    return old_engine


def test_the_engine_dying(project, gate, on_old_engine):
    project.add("held", build=compiling(gate.script))
    with building(project, "--only=held", env=on_old_engine.env) as process:
        gate.wait_for_step()
        os.kill(on_old_engine.pid, signal.SIGKILL)
        code, document, _ = ending(process)
    gate.open()  # nothing is left to stop the step, so it has to end by itself
    wait_until(lambda: not gate.step_processes())
    on_old_engine.start()
    assert code == 3
    assert "lost the engine" in document["error"]["cause"]
    assert_goes_on(project, gate, on_old_engine.env)


def test_a_full_disk(project, gate, on_old_engine):
    project.add("held", build=compiling(f"{gate.script}; head -c 100M /dev/zero >/tmp/large"))
    with building(project, "--only=held", env=on_old_engine.env) as process:
        gate.wait_for_step()
        disk = os.statvfs(on_old_engine.data)
        on_old_engine.resize_disk((disk.f_blocks - disk.f_bfree) * disk.f_frsize + (30 << 20))
        gate.open()
        code, document, _ = ending(process)
    on_old_engine.resize_disk("6g")
    assert code == 3
    assert "No space left on device" in document["error"]["message"]
    assert_goes_on(project, gate, on_old_engine.env)


def test_builds_at_once_with_the_same_and_with_different_keys(project, gate):
    project.add("held", build=compiling(gate.script, compiles="gpu"))
    flags = ["--only=held", "--arch"]
    with (
        building(project, *flags, "gfx950") as one,
        building(project, *flags, "gfx950") as same,
        building(project, *flags, "gfx942") as other,
    ):
        gate.wait_for_step()
        gate.open()
        endings = [ending(process) for process in (one, same, other)]
    assert [code for code, _, _ in endings] == [0, 0, 0], endings
    keys = [document["artefacts"][-1]["key"] for _, document, _ in endings]
    assert keys[0] == keys[1] != keys[2]
    assert built(project("build", "--locked", *flags, "gfx942")) == []


def test_a_smoke_test_that_hangs(project, tag):
    code = f"# {uuid.uuid4()}\ndef self_test():\n    __import__('time').sleep(999)\n"
    project.add("hangs", package("hangs", code=code), probes={"hangs": {"module": "self_test", "args": ["hangs"]}})
    project.components["hangs"]["probes"]["hangs"]["timeout"] = 2
    run = project("build", "-t", tag, expect=1)
    assert run.named("checks")["hangs"]["detail"].startswith("did not end within 2 s")
    assert not docker("images", "--quiet", tag)

    def containers():
        return docker("ps", "--all", "--quiet", f"--filter=ancestor={run.json['image_id']}")

    assert not containers()
    with building(project, "-t", tag) as process:
        wait_until(lambda: (found := containers()) and "self_test" in docker("top", found, check=False))
        process.kill()
    wait_until(lambda: not containers(), seconds=15)
