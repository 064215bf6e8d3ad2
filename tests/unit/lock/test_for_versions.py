"""Settings that hold only for some versions of a component."""

import pytest

from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select
from support.matrices import write
from support.projects import package

OLD = {"requires": ["lib<2"], "leave_out": ["extra"], "overrides": {"other": {"version": "1.0", "reason": "it must"}}}


@pytest.fixture
def image(project, repository, index, run, locked):
    for name, version in (("lib", "1.0"), ("lib", "2.0"), ("other", "1.0"), ("other", "2.0"), ("extra", "1.0")):
        index.add(name, version)

    def lock(version):
        commit = repository.commit(package("thing", version, ["lib", "other>=2", "extra"]))
        project.pin("thing", commit, git=repository.url, for_versions={"<2": OLD})
        run("lock")
        assert run("plan").json["locked"]
        return {name: found["version"] for name, found in locked()["image/python"]["packages"].items()}

    return lock


@pytest.mark.parametrize(
    ("version", "packages"),
    [("1.9", {"lib": "1.0", "other": "1.0"}), ("2.0.dev1", {"lib": "2.0", "other": "2.0", "extra": "1.0"})],
)
def test_they_follow_the_version_of_the_locked_commit(version, packages, image, run):
    assert image(version) == packages
    shown = [one["value"] for one in run("show").json["settings"] if one["name"] == "lib<2"]
    assert shown == ["requires of thing <2"] * (version == "1.9")


@pytest.mark.parametrize(
    ("change", "xgrammar", "left_out"),
    [
        ("{}", "0.1.32", ("tilelang",)),
        ("{leave_out: null, overrides: null}", None, ()),
        ("{overrides: {xgrammar: null}}", None, ("tilelang",)),
        ("{overrides: {xgrammar: {version: 0.2.0}}}", "0.2.0", ("tilelang",)),
    ],
)
def test_a_stack_changes_them_as_if_they_were_the_components_own(change, xgrammar, left_out):
    write(f"schema: 1\nstacks:\n  mine: {{extends: verl, components: {{vllm: {change}}}}}")
    cell = select(Definitions(), Choice("mine"))
    assert (cell.overrides.get("xgrammar"), cell.left_out) == (xgrammar, left_out)


def test_a_range_that_is_none_is_refused(project, run):
    project.add("thing", for_versions={"old": OLD})
    assert "expected a range of versions" in run("plan", expect=2).stderr
