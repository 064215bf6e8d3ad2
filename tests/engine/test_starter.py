"""The starter stack, built with the real hipcc."""

import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from uv import find_uv_bin

from support.cli import REPOSITORY, imgbuild
from support.projects import actions, built
from support.services import docker

EXTENSIONS = ["hip_cmake/_axpy", "hip_ninja/_total"]


def in_image(image, script):
    return docker("run", "--rm", "--network=none", image, "sh", "-ec", script)


def archs_by_objdump(image, extension):
    script = (
        f"cd /tmp; cp /opt/venv/lib/*/site-packages/{extension}.*.so x; $(hipconfig -l)/llvm-objdump --offloading x"
    )
    return sorted(set(re.findall(r"amdhsa--(gfx\w+)", in_image(image, script))))


def test_checks_pass_and_those_for_a_gpu_say_why_they_did_not_run(starter_build):
    checks = starter_build[1].named("checks")
    assert {checks[name]["status"] for name in ("gpu-code", "versions", "imports", "grpo-reference")} == {"pass"}
    assert "hip_cmake._axpy" in checks["imports"]["detail"]
    assert checks["hip-ninja"]["status"] == "not-run"
    assert "needs a gfx950 GPU" in checks["hip-ninja"]["detail"]


def test_smoke_writes_json_and_junit(starter_build):
    reports = starter_build[0] / "reports"
    statuses = {check["name"]: check["status"] for check in json.loads((reports / "smoke.json").read_text())["checks"]}
    suite = ElementTree.parse(reports / "smoke.xml").find("testsuite")
    assert statuses["grpo-reference"] == "pass"
    assert (int(suite.get("tests")), int(suite.get("skipped"))) == (len(statuses), 2)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_wheels_hold_the_arch_asked_for_and_no_other(starter_image, extension):
    assert archs_by_objdump(starter_image, extension) == ["gfx950"]


@pytest.mark.slow
def test_two_archs_make_one_image_with_both(starter_build, tag):
    run = imgbuild("build", "starter", "--arch=gfx942,gfx950", "--no-smoke", "-t", tag, "--json", cwd=starter_build[0])
    assert actions(run)["toolchain"] == "reuse"
    assert [archs_by_objdump(tag, extension) for extension in EXTENSIONS] == [["gfx942", "gfx950"]] * 2


def test_second_run_compiles_nothing_whatever_the_jobs(starter_build, tag):
    folder, first = starter_build
    run = imgbuild("build", "starter", "--arch=MI355X", "--max-jobs=3", "--no-smoke", "-t", tag, "--json", cwd=folder)
    assert built(run) == []
    assert run.json["assembly"]["action"] == "reuse"
    assert run.json["image_id"] == first.json["image_id"]


def test_image_keeps_hipcc_and_nothing_of_the_build(starter_image):
    tools = in_image(starter_image, "for tool in hipcc ccache uv git; do command -v $tool || true; done")
    assert tools == "/usr/bin/hipcc"
    assert in_image(starter_image, "ls -d /src /opt/shims /steps /cache 2>/dev/null || true") == ""
    assert not re.search("CCACHE|LAUNCHER|MAX_JOBS|ARCH", in_image(starter_image, "env"))


def test_require_gpu_is_an_error_without_one(starter_image):
    assert "needs a gfx950 GPU" in imgbuild("smoke", starter_image, "--require-gpu", expect=3).stderr


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_installed_outside_the_checkout_it_builds_the_same_starter(starter_build, source, tmp_path, tag):
    def uv(*args):
        subprocess.run([find_uv_bin(), *args, "--quiet"], cwd=tmp_path, check=True)

    if source == "wheel":
        uv("build", "--wheel", "--out-dir", "dist", REPOSITORY)
        [package] = (tmp_path / "dist").glob("*.whl")
    else:
        copy = shutil.copytree(REPOSITORY, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "tests"))
        commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm copy"
        subprocess.run(commit, shell=True, cwd=copy, check=True)
        package = f"imgbuild @ git+{copy.as_uri()}"
    uv("venv", "--python", sys.executable, "venv")
    uv("pip", "install", "--python", "venv", package)
    flags = ["--arch=gfx950", "--rebuild=hip-ninja", "--no-smoke", "--json", "-t", tag]
    program = ["env", "-u", "PYTHONPATH", tmp_path / "venv/bin/imgbuild"]
    run = imgbuild("build", "starter", *flags, cwd=tmp_path, program=program)
    assert built(run) == ["hip-ninja"]
    assert run.json["assembly"]["key"] == starter_build[1].json["assembly"]["key"]


@pytest.mark.extended
def test_grpo_on_a_model_from_the_hub(starter_image):
    run = imgbuild("smoke", starter_image, "--model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--json")
    assert run.named("checks")["grpo-reference"]["status"] == "pass"


def test_explain_reads_the_versions_of_an_image(starter_image):
    log = "ImportError: cannot import name 'Gone' from 'transformers'"
    [finding] = imgbuild("explain", "--image", starter_image, "--json", stdin=log).json["findings"]
    assert list(finding["versions"]) == ["transformers"]
