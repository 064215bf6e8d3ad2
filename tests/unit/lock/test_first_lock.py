"""Which versions a stack's first lock takes over from other stacks, and which it never does."""

import pytest

from imgbuild.files import DOCKERFILES
from imgbuild.lock.format import read_lock
from imgbuild.lock.slots import IMAGE_SLOT
from imgbuild.sources.image import ImageEntry, ImageSource
from support.matrices import in_process


@pytest.fixture
def lock(run, project):
    """Locks a stack, and returns the versions of its image's packages."""

    def call(stack, *args):
        project.save()
        done = in_process("lock", stack, "--json", "-f", project.folder / "matrix.yaml", *args)
        [section] = done.json["stacks"].values()
        [closure] = [entry for slot, entry in section.items() if slot.startswith("image/python")]
        return {name: package["version"] for name, package in closure["packages"].items()}

    return call


@pytest.fixture
def base_holds(run, project, monkeypatch):
    """Makes the base a prebuilt one. What it holds is a stand-in, by the base's name."""
    holds = {}

    def stand_in(source, *_, **__):
        found = {"pin": source.reference, "digest": f"sha256:{'0' * 64}", "holds": holds[source.reference]}
        return ImageEntry(kind="image", request=source.digest, **found)

    monkeypatch.setattr(ImageSource, "resolve", stand_in)
    project.toolchain["prebuilt"] = True
    return holds


@pytest.fixture
def other_is_locked(project, index, lock):
    """The stack `other` is locked at arrays 1.0, and the index has moved on since."""
    index.satisfy(["arrays", "extra"])
    project.other_stacks["other"] = {**project.stack, "pip": ["arrays"]}
    lock("other")
    index.add("arrays", "2.0")


@pytest.mark.parametrize("pip", [["arrays"], ["arrays", "extra"]])
def test_with_no_ancestor_it_equals_an_update(other_is_locked, project, lock, pip):
    project.stack["pip"] = pip
    first = lock("mine")
    assert (first["arrays"], lock("other")["arrays"]) == ("2.0", "1.0")
    assert lock("mine", "--update") == first


def test_it_keeps_an_ancestors_versions(other_is_locked, project, lock):
    project.stack = {"extends": "other", "pip": ["extra"]}
    assert lock("mine") == {"arrays": "1.0", "extra": "1.0"}


def test_it_keeps_none_from_an_ancestor_on_another_toolchain(other_is_locked, project, lock):
    project.stack = {"extends": "other", "pip": ["extra"], "toolchains": ["debian-forky"]}
    project.stack["components"] = {"torch": {"requires": None}}
    assert lock("mine")["arrays"] == "2.0"


@pytest.mark.parametrize("relation", [{}, {"extends": "other"}])
def test_it_keeps_none_that_were_chosen_for_another_python(project, index, lock, relation):
    index.add("arrays", "1.0")
    index.add("arrays", "2.0", python=">=3.12")
    project.stack["pip"] = ["arrays"]
    project.other_stacks["other"] = {**project.stack, "pins": {"python": "3.10"}}
    project.stack |= {**relation, "pins": {"python": "3.14"}}
    assert (lock("other"), lock("mine")) == ({"arrays": "1.0"}, {"arrays": "2.0"})


def test_the_shipped_lock_replaces_nothing_in_a_prebuilt_base(project, index, lock, base_holds):
    starter = read_lock(DOCKERFILES / "shipped.lock")["starter/debian-forky"]
    index.add("numpy", starter[IMAGE_SLOT].versions["numpy"])
    index.add("tool", "1.0", ["numpy"])
    base_holds["debian:forky"] = {"numpy": "1.26.4"}
    project.stack["pip"] = ["tool"]
    assert lock("mine") == lock("mine", "--update") == {"tool": "1.0"}


def test_an_ancestors_version_does_not_beat_the_bases(project, index, lock, base_holds):
    index.satisfy(["arrays==2.0", "extra"])
    base_holds |= {"debian:forky": {}, "fuller": {"arrays": "1.0"}}
    project.other_stacks["other"] = {**project.stack, "pip": ["arrays"]}
    project.stack = {"extends": "other", "pins": {"base": "fuller"}, "pip": ["extra"]}
    assert (lock("other"), lock("mine")) == ({"arrays": "2.0"}, {"extra": "1.0"})


def test_another_archs_version_does_not_beat_the_bases(project, index, lock, base_holds):
    index.add("arrays", "2.0")
    base_holds |= {"bare": {}, "fuller": {"arrays": "1.0"}}
    project.toolchain |= {"pins": {"rocm": "7.0.2", "python": "3.14"}}
    project.toolchain["base_by_arch"] = {"gfx942": "bare", "gfx950": "fuller"}
    project.stack["pip"] = ["arrays"]
    assert (lock("mine", "--arch=gfx942"), lock("mine", "--arch=gfx950")) == ({"arrays": "2.0"}, {})


def test_a_stacks_own_locked_version_stays_even_where_the_bases_would_do(project, index, lock, base_holds):
    index.add("arrays", "2.0")
    base_holds["debian:forky"] = {"arrays": "1.0"}
    project.stack["pip"] = ["arrays>=2"]
    lock("mine")
    project.stack["pip"] = ["arrays"]
    assert (lock("mine"), lock("mine", "--update", "arrays")) == ({"arrays": "2.0"}, {})
