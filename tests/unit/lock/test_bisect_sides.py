"""What a bisection makes of two locks, before it builds anything."""

import shutil

import pytest

from imgbuild.bisection.mixing import Mix, Mixer
from imgbuild.bisection.sides import read_sides
from imgbuild.cli.options import workspace_of
from imgbuild.matrix.selection import Choice
from imgbuild.sources.image import ImageEntry, ImageSource
from support.matrices import in_process
from support.projects import package


@pytest.fixture
def keep(project, run):
    def lock(name, *flags):
        run("lock", *flags)
        shutil.copy(project.folder / "imgbuild.lock", name)

    return lock


@pytest.fixture
def mixer(project):
    def make():
        workspace = workspace_of({"file": project.folder / "matrix.yaml"})
        return Mixer(workspace, *read_sides(workspace, "good", "bad", Choice()))

    return make


def test_a_component_brings_the_packages_that_it_needs_and_no_others(project, repository, index, keep, mixer):
    index.add("lib", "1.0"), index.add("other", "1.0")
    repository.commit(package("thing", dependencies=["lib", "other"]))
    project.pin("thing", "main", git=repository.url)
    keep("good", "--update")
    index.add("lib", "2.0"), index.add("other", "2.0"), index.add("new", "1.0")
    repository.commit(package("thing", dependencies=["lib>=2", "other", "new"]))
    keep("bad", "--update")
    index.add("lib", "3.0"), index.add("new", "2.0")
    thing, *packages = (found := mixer()).suspects
    assert [(one.name, one.old, one.new) for one in packages] == [
        ("lib", "1.0", "2.0"),
        ("new", None, "1.0"),
        ("other", "1.0", "2.0"),
    ]
    resolution = found.resolve(Mix(frozenset([thing])))
    assert resolution.packages(resolution.image_slot).versions == {"lib": "2.0", "new": "1.0", "other": "1.0"}


def test_each_end_has_the_keys_that_its_own_matrix_gave(project, keep, mixer, run, monkeypatch):
    def by_name(source, *_, **__):
        return ImageEntry(
            kind="image", request=source.digest, pin=source.reference, digest=f"sha256:{source.digest * 4}"
        )

    monkeypatch.setattr(ImageSource, "resolve", by_name)
    keys = []
    for side in ("good", "bad"):
        project.toolchain["pins"] = project.toolchain["pins"] | {"base": f"base:{side}"}
        keep(side)
        keys.append(run("plan").json["assembly"]["key"])
    [toolchain] = (found := mixer()).suspects
    ends = (found.resolve(Mix(frozenset(applied))) for applied in ([], [toolchain]))
    assert (toolchain.kind, [found.workspace.plan_of(one).image.key for one in ends]) == ("toolchain", keys)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["good", "good"], "the two sides lock the same things"),
        (["good", "bad"], "several stacks differ: mine/small, other/small"),
        (["good", "bad", "--stack=mien"], "do not both lock mien: good has mine/small, other/small"),
        (["good", "bad", "--stack=mine", "--check=import"], "Did you mean 'imports'?"),
        (["good", "./gone.lock"], "./gone.lock: no such file"),
        (["good", "bad", "mine"], "Name a stack with --stack"),
    ],
)
def test_what_cannot_be_searched_is_refused(words, message, project, index, run):
    project.other_stacks = {"other": {"extends": "mine"}}
    project.stack["pip"] = ["lib"]
    project.save()
    matrix = ["-f", project.folder / "matrix.yaml"]
    for side, version in (("good", "1.0"), ("bad", "2.0")):
        index.add("lib", version)
        in_process("lock", "--all", "--update=*", *matrix, "--lock", side)
    assert message in in_process("bisect", *words, *matrix, expect=2).stderr
