import pytest

from support.projects import compiling, package


@pytest.fixture
def first(project, repository, index, run):
    """The commit at which the project is locked."""
    index.add("lib", "1.0")
    commit = repository.commit(package("thing", dependencies=["lib"]))
    project.pin("thing", "main", git=repository.url, build=compiling())
    project.add("steady", build=compiling())
    run("lock", "--update")  # or the build tools would be those of the shipped lock
    return commit


def test_it_shows_what_would_move_and_writes_nothing(first, project, repository, index, run):
    last = [repository.commit({"file": str(number)}) for number in range(3)][-1]
    index.add("lib", "2.0")
    before = {file: file.read_bytes() for file in project.folder.rglob("*") if file.is_file()}
    [cell] = run("lock", "--update", "--dry-run").json["cells"]
    commit, lib = cell["changes"]
    assert (commit["name"], commit["old"], commit["new"], commit["behind"]) == ("thing", first, last, 3)
    assert commit["compare"].endswith(f"/team/thing/compare/{first}...{last}")
    assert (lib["kind"], lib["name"], lib["old"], lib["new"]) == ("package", "lib", "1.0", "2.0")
    assert (cell["compiled"], cell["rebuilt"]) == (["thing"], ["thing", "python-packages", "image"])
    assert before == {file: file.read_bytes() for file in project.folder.rglob("*") if file.is_file()}
    assert [one["name"] for one in run("lock", "--update=lib", "--dry-run").json["cells"][0]["changes"]] == ["lib"]


def test_a_package_that_only_builds_need_is_named_as_the_cause_of_a_compile(first, index, run):
    index.add("setuptools", "1000")
    [cell] = run("lock", "--update", "--dry-run").json["cells"]
    assert ("build-package", "thing: setuptools", "1000") in [
        (one["kind"], one["name"], one["new"]) for one in cell["changes"]
    ]
    assert cell["compiled"] == ["steady", "thing"]


def test_a_tag_or_a_version_gets_the_newest_release_whatever_the_cutoff(first, project, repository, index, run):
    for tag in ("v1.9.0", "v1.10.0", "v2.0.0rc1", "other-v3"):
        repository.git("tag", tag, repository.commit({}))
    index.add("lib", "3.0", day="2026-01-01")
    project.stack["pins"]["thing"], project.stack["cutoff"] = "v1.9.0", "2025-01-01"
    project.pin("lib", "1.0")
    run("lock")
    [cell] = run("lock", "--update", "--dry-run").json["cells"]
    found = [(one["name"], one["newest"], one["behind"]) for one in cell["releases"]]
    assert (cell["changes"], found) == ([], [("lib", "3.0", None), ("thing", "v1.10.0", 1)])


def test_it_names_a_rule_that_the_result_would_break(project, index, run):
    index.add("megatron-core", "0.16.0")
    index.add("megatron-bridge", "0.3.0")
    project.stack["pip"] = ["megatron-core", "megatron-bridge"]
    run("lock")
    index.add("megatron-bridge", "0.5.0")
    [cell] = run("lock", "--update", "--dry-run").json["cells"]
    assert [(one["name"], one["status"]) for one in cell["rules"]] == [("bridge-needs-newer-core", "fail")]
