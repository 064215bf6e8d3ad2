"""Building a user's own components."""

import uuid
from pathlib import Path

import pytest

from support.cli import imgbuild
from support.packages import wheel
from support.projects import built, compiling, package
from support.repositories import write_files
from support.services import docker

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_toolchain")]


def layers(image):
    return docker("inspect", '--format={{join .RootFS.Layers " "}}', image).split()


def test_a_change_rebuilds_one_component_and_replaces_its_layer(project, tag):
    project.add("one", build=compiling())
    project.add("two")
    first = project("build", "-t", tag, "--max-jobs=999")
    assert built(first) == ["one", "two"]
    assert "of the 999 jobs asked for" in first.stderr
    before = layers(tag)

    write_files(project.folder / "one", package("one"))
    assert project("plan").named("artefacts")["one"]["reason"] == "source changed"
    second = project("build", "-t", tag, "--no-smoke")
    assert built(second) == ["one"]
    assert second.named("artefacts")["one"]["ccache"]["hits"] == 1
    assert len(set(layers(tag)) - set(before)) == 2  # the component's and the manifest's

    project("build", "--only=two", "--rebuild=two")
    assert project("plan").json["assembly"]["action"] == "build"  # the stored image holds the old wheel

    text = imgbuild("build", "mine", "-t", tag, "--no-smoke", cwd=project.folder).stdout
    assert [line.split()[:2] for line in text.splitlines() if line.startswith("one")] == [["one", "reused"]]
    assert f"{tag}  " in text


def test_a_ready_wheel_and_an_apt_package_reach_the_image(project, web, tag):
    filename, mark = "ready-1.0-py3-none-any.whl", uuid.uuid4().hex
    write_files(web.root, {filename: wheel(filename, files={"ready.py": f"print('{mark}')"})})
    project.pin("ready", "1.0", wheel=f"{web.url}/{filename}")
    project.stack["apt"] = ["hello"]
    project("lock")
    web.agents.clear()
    assert {*built(project("build", "-t", tag, "--no-host-probe"))} - {"python-packages"} == {"ready"}
    assert web.agents == {"imgbuild"}  # some CDNs refuse urllib's own
    output = docker("run", "--rm", "--network=none", tag, "sh", "-c", "python -m ready && hello")
    assert output.splitlines() == [mark, "Hello, world!"]


def test_a_failed_step_names_its_component_and_spares_the_others(project, tag):
    project.add("broken", build=compiling("echo 'int x = ;' >bad.c; cc -c bad.c"))
    project.add("sound", build={"compiles": "host"})
    run = project("build", "-t", tag, expect=1)
    results = run.named("artefacts")
    assert run.json["error"]["place"] == "broken"
    assert "bad.c:1:9: error" in run.stderr
    assert f"Full log: {results['broken']['log']}" in run.stderr
    assert (results["broken"]["status"], results["sound"]["status"]) == ("failed", "done")
    assert "sound made no cacheable compiler call" in run.stderr
    assert not docker("images", "--quiet", tag)


def test_an_image_that_fails_its_tests_moves_no_tag_and_stays_reachable(project, tag):
    docker("tag", "debian:forky", tag)
    project.add("crash", package("crash", code=f"import os  # {uuid.uuid4()}\nos.abort()\n"))
    run = project("build", "-t", tag, expect=1)
    assert "crash: the interpreter died with code -6" in run.named("checks")["imports"]["detail"]
    assert layers(tag) == layers("debian:forky")
    assert run.json["image_id"] in run.stderr
    docker("inspect", run.json["image_id"])

    # The same image after someone has swapped a package in it.
    swap = "RUN sed -i 's/^Version: .*/Version: 1.01/' /opt/venv/lib/*/site-packages/crash-*/METADATA"
    docker("tag", run.json["image_id"], tag)
    docker("buildx", "build", "--network=none", "-t", tag, "-", stdin=f"FROM {tag}\n{swap}")
    versions = imgbuild("smoke", tag, "--json", expect=1).named("checks")["versions"]
    assert versions["detail"].startswith("crash is 1.01, not 1.0")


def test_a_wheel_that_is_not_what_the_lock_says_fails_the_build(project):
    rewrite = 'sed -i \'s/^dependencies.*/dependencies = ["six"]/; s/^version.*/version = "2"/\' pyproject.toml'
    project.add("liar", build=compiling(rewrite))
    error = project("build", expect=1).json["error"]["message"]
    assert "liar built version 2, but 1.0 is expected" in error
    assert "liar requires six, and the lock has none" in error


def test_all_goes_on_past_a_failure_and_shares_artefacts(project):
    project.add("shared")
    project.components["broken"] = {"path": "shared", "build": {"script": "exit 1"}}
    name = f"second-{uuid.uuid4().hex[:8]}"
    project.other_stacks = {name: {"extends": "mine", "archs": ["gfx942"], "pins": {"broken": None}}}
    project.stack["pins"]["broken"] = "any"
    project.save()
    run = imgbuild("build", "--all", "--no-smoke", "--json", cwd=project.folder, expect=1)
    docker("rmi", f"imgbuild/{name}:gfx942")
    first, second = run.json["cells"]
    assert (first["error"]["place"], first["image"]) == ("broken", None)
    assert {artefact["action"] for artefact in second["artefacts"]} == {"reuse"}
    assert second["image"] == f"imgbuild/{name}:gfx942"


def test_the_whole_log_is_kept_when_a_step_prints_50_mb_before_its_error(project):
    flood = "seq -f 'line %09.0f' 3400000; echo 'fatal error: the last word'; exit 1"
    project.add("loud", build={"script": flood})
    run = project("build", "--only=loud", expect=1)
    assert "the last word" in run.json["error"]["message"]
    assert len(run.stderr) < 10_000
    log = Path(run.named("artefacts")["loud"]["log"]).read_text()
    assert log.partition("This is all of it:\n")[2].count("line ") == 3_400_000


def test_ccaches_counts_outlast_a_clipped_log(project):
    project.add("loud", build=compiling("seq -f 'line %09.0f' 400000"))
    loud = project("build", "--only=loud").named("artefacts")["loud"]
    assert "output clipped" in Path(loud["log"]).read_text()
    assert loud["ccache"]["hits"] + loud["ccache"]["misses"] == 1


def test_a_base_that_only_another_engine_had_is_not_replaced_by_its_namesake(project, tag):
    docker("tag", "debian:forky", tag)
    project.toolchain |= {"pins": project.toolchain["pins"] | {"base": tag}, "env": {"NEW": uuid.uuid4().hex}}
    project("lock")
    docker("rmi", tag)
    assert "imgbuild lock mine --toolchain small --arch gfx950 --update base" in project("build", expect=3).stderr
