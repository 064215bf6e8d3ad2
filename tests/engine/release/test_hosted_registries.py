import base64
import json
import os
import shutil
import socket
import subprocess
import uuid

import pytest

from imgbuild.network.site import Site
from imgbuild.release.evidence import require_published
from support.cli import IMGBUILD, imgbuild
from support.projects import actions, compiling
from support.registries import hosted
from support.services import docker, free_port, wait_until

LARGE_FILES = """
mkdir /opt/rocm/lib && cd /opt/rocm/lib
for n in 1 2 3 4 5 6; do head -c 5M /dev/zero | tr '\\0' $n >$n.so; done
ln 1.so hard.so && ln -s 2.so soft.so && chmod 4711 3.so
"""
LISTING = """
find /opt /usr/bin ! -path '/opt/imgbuild*' -printf '%p %M %l\\n' -type f -printf '%p %n\\n' | sort
cat /opt/rocm/lib/* | cksum; apt-mark showmanual; ls -A /
"""


@pytest.fixture
def service(registry):
    with hosted(registry) as server:
        server.place = f"{server.address}/{uuid.uuid4().hex[:8]}"
        yield server


def first_night(project, service):
    project("lock")
    flags = ["--images", f"{service.place}/images", "--channel=nightly", "--stacks=mine"]
    env = {"IMGBUILD_STORE": f"{service.place}/artefacts"}
    imgbuild("ci", "plan", "run", *flags, cwd=project.folder, env=env, expect=None)
    return json.loads((project.folder / "run/plan.json").read_text())


def test_a_first_night_starts_where_a_new_repository_answers_401(project, service):
    service.hides_missing = True
    plan = first_night(project, service)
    assert (plan["cells"][0]["error"], plan["artefacts"][0]["artefact"]) == ("", "toolchain")


def test_but_not_without_the_right_to_push(project, service):
    service.hides_missing, service.takes_pushes = True, False
    assert "docker login" in first_night(project, service)["cells"][0]["error"]


@pytest.mark.slow
def test_gitlab_takes_the_evidence(project, service, tag):
    service.knows_only_listed_types = True
    project("build", "--tag", tag, "--report-dir", "reports")
    smoke = project.folder / "reports/smoke.json"
    pushed = imgbuild("push", tag, "--to", service.place, "--smoke", smoke, "--json").json
    promoted = imgbuild("promote", pushed["image"], "--to", "stable", "--override", "no GPU", "--json")
    assert (promoted.named("checks")["audit"]["status"], promoted.json["overridden"]) == ("pass", True)
    document = require_published(pushed["image"], Site()).document("smoke-cpu")
    assert (document.media_type, json.loads(document.data)) == (
        "application/vnd.imgbuild.smoke.v1+json",
        json.loads(smoke.read_text()),
    )


@pytest.mark.slow
def test_neither_a_push_nor_a_look_up_costs_a_pull(project, service, tmp_path):
    project.add("tool")
    built = project("build", "--only=tool", "--store", service.place, "--require-push")
    docker("rmi", f"imgbuild-artefact:tool-{built.named('artefacts')['tool']['key']}")
    plan = project("plan", "--store", service.place, env={"IMGBUILD_CACHE_DIR": str(tmp_path / "new")})
    assert (actions(plan)["tool"], service.pulls) == ("pull", [])


@pytest.mark.slow
def test_a_login_that_is_renewed_during_a_build_is_used(project, service, tmp_path):
    settings = shutil.copytree(
        os.environ["DOCKER_CONFIG"], tmp_path / "docker", ignore=shutil.ignore_patterns("buildx")
    )

    def log_in(password):
        login = {service.address: {"auth": base64.b64encode(f"me:{password}".encode()).decode()}}
        (settings / "config.json").write_text(
            json.dumps(json.loads((settings / "config.json").read_text()) | {"auths": login})
        )

    port = free_port()  # the compile waits until this answers
    project.add("tool", build=compiling(f"until (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null; do sleep 0.2; done"))
    project.save()
    service.password = "new"
    log_in("expired")
    command = [*IMGBUILD, "build", "mine", "--only=tool", "--store", service.place, "--require-push"]
    env = os.environ | {"DOCKER_CONFIG": str(settings)}
    with (
        (log := tmp_path / "log").open("w") as printed,
        subprocess.Popen(command, cwd=project.folder, env=env, stderr=printed) as build,
    ):
        wait_until(lambda: "unless you log in again" in log.read_text())
        log_in("new")
        with socket.create_server(("127.0.0.1", port)):
            build.wait()
    assert (build.returncode, "build-tools: pushed" in log.read_text()) == (0, True), log.read_text()


@pytest.mark.slow
def test_a_toolchain_in_layers_holds_the_same_files(project, tag):
    project.toolchain |= {"script": project.toolchain["script"] + LARGE_FILES, "kernel_folders": ["/opt/rocm/lib"]}
    seen = []
    for layers in (1, 3):
        project.toolchain["layers"] = layers
        run = project("build", "--no-smoke", "--tag", tag)
        seen.append(docker("run", "--rm", "--network=none", tag, "sh", "-c", LISTING))
    assert seen[0] == seen[1]

    def sizes(name, word):
        image = f"imgbuild-artefact:{name}-{run.named('artefacts')[name]['key']}"
        history = docker("history", "--no-trunc", "--human=false", "--format={{.Size}} {{.CreatedBy}}", image)
        return [int(line.split()[0]) for line in history.splitlines() if word in line]

    assert [size >> 20 for size in sizes("runtime", "large-files")] == [10, 10, 10]
    assert len(of_apt := sizes("toolchain", "/steps/apt")) == 3
    assert max(of_apt) < 0.6 * sum(of_apt)
