"""What can be known in minutes stops a build before it compiles."""

import os
import subprocess
import uuid

import pytest

from imgbuild.engine import capacity
from imgbuild.engine.artefacts import new_preview_reference
from imgbuild.host.gpus import find_gpus
from support.cli import imgbuild
from support.hosts import stand_in_host
from support.matrices import in_process
from support.projects import compiling, package
from support.repositories import write_files
from support.services import docker

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_toolchain")]

STALE_EDIT = {"edit": "pyproject.toml", "find": "text that has moved"}


@pytest.fixture
def slow(project, web):
    """Adds a component that stands for hours of compiling. Returns a function that says whether it has begun."""
    write_files(web.root, {"begun": ""})
    report = f"python -c \"import urllib.request as u; u.urlopen('{web.url}/begun')\""
    project.add("slow", build=compiling(report, weight=5))
    return lambda: "/begun" in web.requests


def module(name, code):
    return package(name, code=f"# {uuid.uuid4()}\n{code}\n")


def statuses(run):
    return {name: artefact["status"] for name, artefact in run.named("artefacts").items()}


@pytest.mark.parametrize("build", [compiling(weight=1), {}], ids=["compiled later", "not compiled"])
def test_a_patch_that_does_not_apply(project, slow, build):
    project.add("patched", build=build, patches=[STALE_EDIT])
    run = project("build", expect=1)
    assert (run.json["error"]["place"], statuses(run)["slow"], slow()) == ("patched", "not-run", False)
    assert "patch does not apply" in run.stderr


def test_a_patch_that_does_not_apply_on_another_builder(project, slow, store):
    """A second name for this engine is not known to be local, so it is worked with through the store."""
    project.add("patched", build=compiling(weight=1), patches=[STALE_EDIT])
    context = f"imgbuild-test-{uuid.uuid4().hex[:8]}"
    docker("context", "create", context)
    try:
        run = project("build", "--builder", context, "--store", store, expect=1)
    finally:
        docker("context", "rm", context)
    assert (run.json["error"]["place"], slow()) == ("patched", False)


def test_an_image_that_will_fail_its_audit(project, slow, tag):
    project.toolchain["path"] = ["/root/bin"]
    run = project("build", "-t", tag, expect=1)
    assert "/root/bin is on PATH" in run.named("checks")["path-access"]["detail"]
    assert (statuses(run)["slow"], slow()) == ("not-run", False)

    waived = project("build", "-t", tag, "--no-smoke", "--waive=path-access").named("checks")["path-access"]
    assert (waived["status"], waived["detail"].startswith("waived: "), slow()) == ("warn", True, True)
    imgbuild("audit", tag, expect=1)  # the flag was for that run alone

    project.stack["waive"] = ["path-access"]
    run = project("build", "-t", tag, "--no-smoke")
    assert "auditing" not in run.stderr  # nothing was left to compile
    assert imgbuild("audit", tag, "--json").named("checks")["path-access"] == waived


@pytest.mark.extended
def test_the_early_audit_sees_the_stacks_own_changes_and_is_kept(project, slow, tag):
    project.toolchain["path"] = ["/root/bin"]
    project.stack["env"] = {"PATH": "/opt/venv/bin:/usr/bin"}
    project.add("rollout", package("vllm"), distribution="vllm")
    assert "vllm finds no GPU without amdsmi" in project("build", expect=1).json["error"]["cause"]
    assert not slow()

    project.add("smi", package("amdsmi", version="7.0.2"), distribution="amdsmi")
    assert "auditing" in project("build", "-t", tag, "--no-smoke").stderr
    project.add("slow", build=compiling())
    assert "auditing" not in project("build", "-t", tag, "--no-smoke").stderr


def test_a_wrong_gpu_mask(project, slow, monkeypatch, tmp_path):
    gpus = find_gpus(stand_in_host(tmp_path, "mi355x"))
    for reader in ("pipeline.build", "host.gpus"):
        monkeypatch.setattr(f"imgbuild.{reader}.find_gpus", lambda *_: gpus)
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "9")
    project.save()
    run = in_process("build", "mine", "-f", project.folder / "matrix.yaml", "--require-gpu", expect=3)
    assert ("warning: HIP_VISIBLE_DEVICES='9' hides every GPU" in run.stderr, slow()) == (True, False)


def test_too_little_disk(project, slow, store, old_engine):
    for env in (None, old_engine.env):
        project("build", "--only=toolchain", "--only=build-tools", "--store", store, env=env)
    disk = os.statvfs(old_engine.data)
    old_engine.resize_disk((disk.f_blocks - disk.f_bfree) * disk.f_frsize + (300 << 20))
    try:
        run = project("build", env=old_engine.env, expect=3)
        assert ("0.3 GiB of disk space free" in run.json["error"]["cause"], slow()) == (True, False)
        run = project("build", "--only=slow", "--waive=disk", env=old_engine.env)
        assert ("warning: waived: " in run.stderr, slow()) == (True, True)
    finally:
        old_engine.resize_disk("6g")


def test_the_disk_of_an_engine_on_another_machine_is_measured(engine, monkeypatch):
    monkeypatch.setattr(capacity.socket, "gethostname", lambda: "not the engine's")
    assert capacity.engine_capacity(engine).free_bytes > 0


def test_a_broken_import_stops_the_first_compile(project, slow, tag):
    project.add("broken", module("broken", "import forgotten_requirement"))
    for _ in range(2):  # the second time it is reused, and still broken
        run = project("build", "-t", tag, expect=1)
        assert "No module named 'forgotten_requirement'" in run.named("checks")["imports"]["detail"]
        assert (statuses(run)["slow"], slow()) == ("not-run", False)
    assert "importing" not in project("build", "-t", tag, "--no-smoke").stderr
    assert slow()


def test_a_broken_import_stops_the_next_compile(project, slow):
    project.add("first", module("first", "__import__('os').abort()"), build=compiling(weight=9))
    run = project("build", expect=1)
    assert "first: the interpreter died with code -6" in run.named("checks")["imports"]["detail"]
    assert (statuses(run)["first"], statuses(run)["slow"], slow()) == ("done", "not-run", False)


def test_prune_takes_a_preview_that_a_killed_build_has_left(project):
    project("lock")
    running = new_preview_reference()
    ended = subprocess.run(["sh", "-c", "echo $$"], capture_output=True, text=True).stdout.strip()
    left = running.replace(f"-{os.getpid()}-", f"-{ended}-")
    for name in (running, left):
        docker("tag", "debian:forky", name)
    try:
        removed = imgbuild("prune", "--dry-run", "--json", cwd=project.folder).json["removed"]
    finally:
        docker("rmi", running, left)
    assert (left in removed, running in removed) == (True, False)


def test_a_component_may_import_a_sibling_that_it_does_not_declare(project, slow, tag):
    files = package("slow") | {"unlisted.py": ""}
    files["pyproject.toml"] = files["pyproject.toml"].replace('["slow"]', '["slow", "unlisted"]')
    write_files(project.folder / "slow", files)
    project.add("openly", module("openly", "import slow"))
    project.add("unforeseen", module("unforeseen", "import unlisted"))
    run = project("build", "-t", tag)
    assert run.named("checks")["imports"]["status"] == "pass"
    assert run.stderr.count("does not import yet") == 2
