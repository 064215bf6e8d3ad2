"""A command changes only the entries that it resolved, all or none, on top of what the lock holds by then."""

import json
import subprocess

import pytest

from imgbuild.lock.files import LockFiles
from imgbuild.sources.git import GitSource
from support.cli import IMGBUILD
from support.matrices import in_process
from support.packages import wheel
from support.projects import package
from support.repositories import Repository, write_files


@pytest.fixture
def lock(project):
    return project.folder / "imgbuild.lock"


@pytest.fixture
def thing(project, repository):
    project.pin("thing", "main", git=repository.url)
    return repository.commit(package("thing"))


def test_an_update_that_fails_changes_nothing(run, thing, repository, lock):
    run("lock")
    before = lock.read_bytes()
    repository.commit(package("thing", dependencies=["absent"]))
    assert "absent" in run("lock", "--update", "thing", expect=1).stderr
    assert lock.read_bytes() == before


def test_one_stack_that_fails_leaves_the_others_unwritten_too(run, thing, project, lock):
    project.other_stacks["second"] = {"extends": "mine", "pip": ["absent"]}
    project.save()
    assert in_process("lock", "--all", "--json", "-f", project.folder / "matrix.yaml", expect=1).json["stacks"] == {}
    assert not lock.exists()


def test_a_failure_does_not_cost_its_downloads_again(run, project, web, index, locked):
    write_files(web.root, {"big-1.0-py3-none-any.whl": wheel("big-1.0-py3-none-any.whl", ["late"])})
    project.pin("big", "1.0", wheel=f"{web.url}/big-1.0-py3-none-any.whl")
    run("lock", expect=1)
    (web.root / "big-1.0-py3-none-any.whl").write_bytes(b"would not be taken for a wheel")
    index.add("late")
    run("lock")
    assert locked()["big"]["metadata"]["requires"] == ["late"]


def test_what_another_writer_changes_meanwhile_stays(run, thing, project, web, lock, locked, monkeypatch):
    run("lock")
    (late := Repository(web, "late")).commit(package("late"))
    project.pin("late", "main", git=late.url)
    resolve = GitSource.resolve

    def while_git_pulls(*args, **options):
        theirs = json.loads(lock.read_text().replace(thing, "1" * 40))
        theirs["stacks"]["theirs/small"] = theirs["stacks"]["mine/small"]
        lock.write_text(json.dumps(theirs))
        return resolve(*args, **options)

    monkeypatch.setattr(GitSource, "resolve", while_git_pulls)
    run("lock")
    assert (locked()["thing"]["commit"], "late" in locked()) == ("1" * 40, True)
    assert "theirs/small" in json.loads(lock.read_text())["stacks"]


def test_a_long_command_starts_each_transaction_from_the_file(run, thing, lock):
    locks = LockFiles(lock)
    run("lock")
    with locks.transaction():
        assert locks.has_section("mine/small")


def test_writers_with_caches_of_their_own_lose_nothing(run, project, lock, tmp_path, monkeypatch):
    project.other_stacks = {f"s{number}": {"extends": "mine"} for number in range(4)}
    run("lock")
    section = json.loads(lock.read_text())["stacks"]["mine/small"]
    sections = dict.fromkeys(["mine/small", *(f"old{number}/small" for number in range(1500))], section)
    lock.write_text(json.dumps({"schema": 1, "stacks": sections}))  # so that a write takes a while
    writers = []
    for name in project.other_stacks:
        monkeypatch.setenv("IMGBUILD_CACHE_DIR", str(tmp_path / name))
        writers.append(subprocess.Popen([*IMGBUILD, "lock", name], cwd=project.folder))
    assert [writer.wait() for writer in writers] == [0] * 4
    assert len(json.loads(lock.read_text())["stacks"]) == len(sections) + 4
    assert sorted(path.name for path in project.folder.iterdir()) == ["imgbuild.lock", "matrix.yaml"]


def test_each_arch_keeps_a_source_that_depends_on_it(run, project, web):
    for arch in ("gfx942", "gfx950"):
        name = "kern-1.0-py3-none-any.whl"
        write_files(web.root / arch, {name: wheel(f"kern-1.0+{arch}-py3-none-any.whl")})
    project.pin("kern", "any", wheel=f"{web.url}/${{archs}}/{name}")
    for arch in ("gfx942", "gfx950"):
        run("lock", "--arch", arch)
    assert [run("plan", "--arch", arch).json["locked"] for arch in ("gfx942", "gfx950")] == [True, True]


def test_an_arch_that_lacks_an_input_leaves_the_others_theirs(run, thing, project, web, locked):
    write_files(web.root, {"gfx950.tar": "tables"})
    project.components["thing"]["inputs"] = {"tables": {"url": f"{web.url}/${{arch}}.tar", "archs": ["gfx950"]}}
    run("lock", "--arch", "gfx950")
    run("lock", "--arch", "gfx90a")
    assert "thing/inputs/tables@gfx950" in locked()


def test_a_plan_with_set_shows_the_head_that_was_just_found(run, thing, repository):
    run("lock")
    repository.commit(package("thing"))
    run("lock", "--set", "thing=main")
    in_the_lock, tried = (run("plan", *flags).named("artefacts")["thing"] for flags in ([], ["--set", "thing=main"]))
    assert in_the_lock["key"] != tried["key"]
