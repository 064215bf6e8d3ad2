"""What `imgbuild lock` moves, and what it leaves alone."""

import hashlib
import os
import re
from pathlib import Path

import pytest

from support.packages import archive, wheel
from support.projects import package
from support.repositories import write_files


@pytest.fixture
def stack(project, repository, index):
    """A branch that needs one package, and a second package beside it."""
    index.satisfy(["needed", "beside"])
    project.pin("thing", "main", git=repository.url)
    project.stack["pip"] = ["beside"]
    return repository.commit(package("thing", dependencies=["needed"]))


@pytest.fixture
def moved_on(run, stack, repository, index):
    """Locks the stack; then the branch and both packages move. Returns the branch's new head."""
    run("lock")
    for name in ("needed", "beside"):
        index.add(name, "2.0")
    return repository.commit(package("thing", "1.1", ["needed"]))


def state(section):
    packages = section["image/python"]["packages"]
    return section["thing"]["commit"], packages["needed"]["version"], packages["beside"]["version"]


def test_a_second_lock_asks_nobody_and_changes_no_byte(run, moved_on, project, web):
    before = (project.folder / "imgbuild.lock").read_text()
    web.requests.clear()
    run("lock")
    assert (web.requests, (project.folder / "imgbuild.lock").read_text()) == ([], before)
    assert "/simple" not in before


def test_changing_one_pin_leaves_the_rest_alone(run, moved_on, stack, project, index, locked):
    index.add("extra")
    project.stack["pip"].append("extra")
    run("lock")
    assert state(locked()) == (stack, "1.0", "1.0")
    project.stack["pins"]["thing"] = moved_on[:8]
    run("lock")
    assert state(locked()) == (moved_on, "1.0", "1.0")


def test_update_moves_what_it_names(run, moved_on, stack, locked):
    run("lock", "--update", "beside")
    assert state(locked()) == (stack, "1.0", "2.0")
    run("lock", "--update", "thing")
    assert state(locked()) == (moved_on, "1.0", "2.0")
    run("lock", "--update")
    assert state(locked()) == (moved_on, "2.0", "2.0")
    assert "Did you mean 'thing'" in run("lock", "--update", "thinh", expect=2).stderr


def test_set_never_rewrites_the_lock(run, moved_on, locked):
    before = locked()
    assert run("lock", "--set", "thing=main").json["stacks"]["mine/small"]["thing"]["commit"] == moved_on
    assert locked() == before


def test_a_locked_build_refuses_what_is_not_locked(run, stack, project, web):
    assert "not locked: base, thing" in run("build", "--locked", expect=1).stderr
    assert not web.requests
    assert not (project.folder / "imgbuild.lock").exists()


def test_files_are_locked_by_content(run, project, web, index, locked):
    files = {
        "ready": wheel("ready-1.0-py3-none-any.whl"),
        "packed": archive({f"packed-1.0/{name}": text for name, text in package("packed").items()}),
        "listed": archive({f"listed-1.0/{name}": text for name, text in package("listed").items()}),
    }
    write_files(web.root, {"ready-1.0-py3-none-any.whl": files["ready"], "packed.tar.gz": files["packed"]})
    index.add_file("listed", "listed-1.0.tar.gz", files["listed"])
    project.pin("ready", "1.0", wheel=f"{web.url}/ready-1.0-py3-none-any.whl")
    project.pin("packed", "1.0", sdist=f"{web.url}/packed.tar.gz")
    project.pin("listed", "1.0", sdist="listed")
    run("lock")
    assert {name: locked()[name]["sha256"] for name in files} == {
        name: hashlib.sha256(content).hexdigest() for name, content in files.items()
    }
    write_files(web.root, {"simple/listed/listed-1.0.tar.gz": files["packed"]})
    assert "checksum mismatch" in run("lock", "--update", "listed", expect=1).stderr


def test_a_write_that_fails_leaves_the_old_lock_whole(run, moved_on, project, locked, monkeypatch):
    before = locked()

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    run("lock", "--update", "beside", expect=3)
    assert locked() == before
    assert sorted(path.name for path in project.folder.iterdir()) == ["imgbuild.lock", "matrix.yaml"]


def test_check_online_tries_sources_and_patches_and_locks_nothing(run, stack, project, web):
    patch = {"edit": "pyproject.toml", "find": "needed", "replace": "other"}
    project.components["thing"]["patches"] = [patch]
    project.pin("gone", "1.0", wheel=f"{web.url}/gone-1.0-py3-none-any.whl")

    def statuses():
        checks = run("check", "--online", expect=1).named("checks")
        return [checks[name]["status"] for name in ("source:thing", "source:gone", "patches:thing")]

    assert statuses() == ["pass", "fail", "pass"]
    patch["count"] = 2
    assert statuses() == ["pass", "fail", "fail"]
    assert not (project.folder / "imgbuild.lock").exists()


def test_an_input_that_is_another_component_moves_with_it(run, moved_on, project):
    def key():
        return run("plan").named("artefacts")["patched"]["key"]

    project.add("patched", inputs={"thing": {"component": "thing"}})
    run("lock")
    before = key()
    run("lock", "--update", "thing")
    assert key() != before


def test_an_update_reaches_the_slots_of_every_arch(run, stack, project, index, locked):
    project.components["thing"]["requires"] = ["kernels-${arch}"]
    index.satisfy(["kernels-gfx942", "kernels-gfx950"])
    for arch in ("gfx942", "gfx950"):
        run("lock", "--arch", arch)
    index.add("wheel", "99.0")
    run("lock", "--arch", "gfx942", "--update", "wheel")
    run("lock", "--arch", "gfx942")
    assert locked()["thing/build-requirements@gfx942"]["packages"]["wheel"]["version"] == "99.0"


def test_the_hosts_own_uv_settings_do_not_reach_the_lock(run, stack, locked, tmp_path, monkeypatch):
    write_files(tmp_path, {"uv/uv.toml": 'constraint-dependencies = ["needed>9"]', "limits.txt": "beside>9"})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("UV_CONSTRAINT", str(tmp_path / "limits.txt"))
    run("lock")
    assert locked()["image/python"]["packages"].keys() == {"needed", "beside"}


def test_a_stated_version_stands_in_for_an_older_tag_but_not_for_a_commits_own_or_a_later_one(run, project, repository):
    history = {}
    for tag in ("v0.5.6", "v0.5.16"):
        repository.git("tag", tag, repository.commit({"file": tag}))
        history[tag] = repository.commit({"file": f"after {tag}"})
    project.pin("thing", "main", git=repository.url, version="0.5.12", build={"env": {"VERSION": "${version}"}})

    def version(pin):
        project.stack["pins"]["thing"] = pin
        run("lock")
        run("render", "-o", "out")
        return re.search(r'ENV VERSION="([^"+]*)', Path("out/Dockerfile").read_text())[1]

    pins = [history["v0.5.6"], "v0.5.6", history["v0.5.16"]]
    assert list(map(version, pins)) == ["0.5.12", "0.5.6", "0.5.17.dev1"]


def test_it_names_each_requirement_that_an_override_silences(run, project, repository, index):
    index.satisfy(["numpy==1.26.4", "unrelated"])
    index.add("numpy", "2.1")
    index.add("dtypes", "0.7", ["numpy>=2; python_version >= '3.9'", "unrelated"])
    index.add("ranged", "1.0", ["numpy>=2,<3"])
    index.add("server", "1.0", ["numpy>=2.1; extra == 'fast'"])
    index.add("content", "1.0", ["numpy>=1.20", "numpy>=2; python_version < '3'"])
    repository.commit(package("thing", dependencies=["numpy>2", "numpy>3; python_version < '3'"]))
    project.pin("thing", "main", git=repository.url)
    project.stack["pip"] = ["content", "dtypes", "numpy!=1.26.4", "ranged", "server[fast]"]
    project.stack["overrides"] = {"numpy": {"version": "<2", "reason": "a test"}}
    said = " ".join(run("lock").stderr.split())
    assert re.findall(r"(the stack|\w+(?: [\d.]+)?) asks for (\S+), but an override gives it numpy 1.26.4", said) == [
        ("the stack", "numpy!=1.26.4"),
        ("thing", "numpy>2"),
        ("dtypes 0.7", "numpy>=2"),
        ("ranged 1.0", "numpy>=2,<3"),
        ("server 1.0", "numpy>=2.1"),
    ]


def test_it_names_each_locked_version_that_has_to_move(run, moved_on, project):
    project.stack["pip"] = ["beside>=2"]
    said = run("lock").stderr
    assert ("beside 1.0 no longer fits, and becomes 2.0" in said, "needed" in said) == (True, False)
