"""The steps that fetch and patch a source, run on this machine against real repositories."""

import subprocess
import sys

import pytest

from support.projects import package
from support.repositories import write_files


@pytest.fixture
def prepared(run, project, repository, tmp_path):
    """The names of the files that the component `thing` is built from."""

    def prepare(pin="main", *, locked=True, exclude=(), **component):
        project.pin("thing", pin, git=repository.url, exclude=exclude, **component)
        commit = run("lock").json["stacks"]["mine/small"]["thing"]["commit"] if locked else pin
        run("render", "-o", context := tmp_path / "context")
        step, source = [sys.executable, "-B"], tmp_path / "source"
        options = ["--all-submodules", "--to", source, *(f"--exclude={pattern}" for pattern in exclude)]
        subprocess.run([*step, context / "steps/fetch.py", "git", repository.url, commit, *options], check=True)
        if (series := context / "components/thing/patches/series.json").exists():
            subprocess.run([*step, context / "steps/patch.py", series, source], check=True)
        return sorted(str(path.relative_to(source)) for path in source.rglob("*.txt"))

    return prepare


@pytest.fixture
def pull_request(repository):
    """The tag v1, then a commit on main, from which pr/7 makes two commits. Then main moves on."""
    repository.commit(package("thing"))
    repository.git("tag", "v1")
    repository.commit({"earlier-on-main.txt": ""})
    repository.git("checkout", "--quiet", "-b", "fix")
    for name in ("first.txt", "second.txt"):
        repository.git("update-ref", "refs/pull/7/head", repository.commit({name: name}))
    repository.git("checkout", "--quiet", "main")
    repository.commit({"later-on-main.txt": "later"})


@pytest.mark.parametrize("state", ["open", "not locked", "merged", "squashed", "main merged in", "aimed at a branch"])
def test_all_of_a_pull_request_is_applied_and_nothing_else(prepared, pull_request, repository, state):
    if state in ("merged", "squashed"):
        repository.git("merge", "--quiet", "--no-commit", "--squash" if state == "squashed" else "--no-ff", "fix")
        repository.commit({})
        repository.commit({"after-the-merge.txt": "after"})
    elif state == "main merged in":
        repository.git("checkout", "--quiet", "fix")
        repository.git("merge", "--quiet", "--no-edit", "main")
        repository.git("update-ref", "refs/pull/7/head", "HEAD")
    elif state == "aimed at a branch":  # which has the first commit already
        repository.git("checkout", "--quiet", "-b", "release", "fix~")
        repository.git("merge", "--quiet", "--no-edit", "--no-ff", "fix")
        repository.git("update-ref", "refs/pull/7/merge", "HEAD")
    repository.git("checkout", "--quiet", "main")
    found = prepared("v1", locked=state != "not locked", patches=[{"cherry_pick": "pr/7"}])
    assert found == (["second.txt"] if state == "aimed at a branch" else ["first.txt", "second.txt"])


def test_a_pull_request_whose_start_git_cannot_tell_is_named(run, project, pull_request, repository):
    repository.git("reset", "--quiet", "--hard", "fix")
    project.pin("thing", "v1", git=repository.url, patches=[{"cherry_pick": "pr/7"}])
    assert "cannot tell where pr/7 starts" in run("lock").stderr


def test_a_pull_request_may_lie_on_another(prepared, pull_request, repository):
    repository.git("checkout", "--quiet", "fix")
    repository.git("update-ref", "refs/pull/8/head", repository.commit({"second.txt": "changed", "third.txt": ""}))
    repository.git("checkout", "--quiet", "main")
    found = prepared("v1", patches=[{"cherry_pick": "pr/7"}, {"cherry_pick": "pr/8"}])
    assert found == ["first.txt", "second.txt", "third.txt"]


def test_a_patch_with_a_byte_order_mark_is_applied_whole(run, prepared, project, repository):
    repository.commit(package("thing") | {"old.txt": "text"})
    rename = "diff --git a/old.txt b/new.txt\nsimilarity index 100%\nrename from old.txt\nrename to new.txt\n"
    write_files(project.folder, {"fix.patch": rename.encode("utf-8-sig")})
    assert prepared(patches=[{"file": "fix.patch"}]) == ["new.txt"]
    write_files(project.folder, {"fix.patch": rename.encode("utf-16")})
    assert "fix.patch, which is UTF-16" in run("plan", expect=2).stderr


def test_exclude_leaves_files_of_a_repository_out(prepared, repository):
    names = ["a.txt", "docs/b.txt", "src/docs/c.txt", "data/d.txt", "data/kept.txt", "ignored.txt"]
    repository.commit({**package("thing"), **dict.fromkeys(names, ""), ".gitignore": "ignored.txt"})
    found = prepared(exclude=["/docs/", "data/*", "!kept.txt"])
    assert found == ["a.txt", "data/kept.txt", "ignored.txt", "src/docs/c.txt"]
