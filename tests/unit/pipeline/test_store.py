"""What is pulled from a team's store and pushed to it, and what its troubles cost, on a fake builder."""

import pytest

from imgbuild.engine.transfers import RegistryError
from imgbuild.errors import FailedError, HostError, UsageError
from support.graphs import REMOTE, FakeBuild, artefacts_of

STORE = "registry.example/store"
BELOW = ["toolchain", "build-tools"]


def test_what_is_built_or_only_here_is_pushed():
    actions = {"toolchain": "pull", "build_tools": "reuse", "local": "reuse"}
    build = FakeBuild(artefacts_of(new=1, rebuilt=1, local=1), store=STORE, in_store=[*BELOW, "rebuilt"], **actions)
    assert build.run() is None
    assert sorted(build.of("push")) == ["local", "new", "rebuilt"]
    build.store.require_all_pushed()


@pytest.mark.parametrize("settings", [{}, {"store": STORE, "read_only": True}], ids=["none", "read-only"])
def test_nothing_is_pushed_without_a_writable_store(settings):
    build = FakeBuild(artefacts_of(one=1), **settings)
    assert (build.run(), build.of("push")) == (None, [])
    with pytest.raises(UsageError, match="Pass a --store"):
        build.store.require_writable("it is needed")


@pytest.mark.parametrize(("answer", "writable"), [("unauthorized", True), ("503 Service Unavailable", False)])
def test_a_store_that_refused_a_look_up_may_still_take_a_first_push(answer, writable):
    store = FakeBuild(artefacts_of(), store=STORE).store
    store.decisions.trouble = RegistryError("look up", STORE, answer)
    assert store.is_writable == writable


def test_the_tools_are_pulled_after_the_toolchain_whose_layers_they_share():
    build = FakeBuild(
        artefacts_of(one=1), store=STORE, in_store=BELOW, toolchain="pull", build_tools="pull", one="pull"
    )
    build.holds["pull toolchain"] = "pull one"
    assert build.run() is None
    assert build.of("pull") == ["one", *BELOW]


def test_the_packages_are_pulled_beside_the_tools():
    actions = {"toolchain": "pull", "build_tools": "pull", "packages": "pull"}
    build = FakeBuild(artefacts_of(packages=True), store=STORE, in_store=[*BELOW, "packages"], **actions)
    build.holds = {"pull packages": "pull build-tools", "pull build-tools": "pull packages"}
    assert build.run() is None
    assert (build.events[0], build.of("build")) == ("pull toolchain", ["image"])


@pytest.mark.parametrize("error", [FailedError("is not what its key says"), RegistryError("pull", STORE, "gone")])
def test_a_copy_that_cannot_be_used_is_built_instead_with_what_that_takes(error):
    stored = {"toolchain": "pull", "build_tools": "pull", "one": "pull"}
    build = FakeBuild(artefacts_of(one=1), store=STORE, in_store=[*BELOW, "one"], **stored)
    build.faults["pull one"] = error
    assert build.run("one") is None
    assert build.events[2:] == ["pull build-tools", "fetch one", "test 1", "compile one", "push one"]
    assert (build.results["one"].action, build.warnings[0][-19:]) == ("build", "building it instead")


def test_an_unusable_copy_joins_the_compiles_by_its_weight_and_no_other_task_is_repeated():
    build = FakeBuild(artefacts_of(light=1, heavy=9, plain=None), store=STORE, in_store=["heavy"], heavy="pull")
    build.faults = {"pull heavy": FailedError("damaged"), "build plain": (error := FailedError("broken"))}
    assert build.run() is error
    assert build.of("compile") == ["heavy", "light"]
    assert len(set(build.events)) == len(build.events)


def test_another_builder_gets_its_needs_from_the_store_and_leaves_its_result_there():
    build = FakeBuild(artefacts_of(one=1), builders=[REMOTE], store=STORE, in_store=["toolchain"], toolchain="reuse")
    assert build.run("one") is None
    assert build.events == ["build build-tools", "push build-tools", "fetch one", "test 1", "compile one", "pull one"]


def test_a_refused_push_is_one_warning_unless_pushes_are_required():
    build = FakeBuild(artefacts_of(one=1), store=STORE, in_store=["toolchain"], toolchain="reuse")
    build.faults["push build-tools"] = RegistryError("push", STORE, "denied")
    build.holds["compile one"] = "warning"
    assert build.run() is None
    assert (build.of("push"), len(build.warnings)) == (["build-tools"], 1)
    with pytest.raises(HostError, match=f"not pushed to {STORE}: build-tools, one"):
        build.store.require_all_pushed()


def test_a_push_that_ends_in_an_unforeseen_error_fails_the_build():
    build = FakeBuild(artefacts_of(one=1), store=STORE)
    build.faults["push one"] = error = EOFError()
    assert build.run() is error
    assert build.statuses("one", "image") == ["done", "done"]


def test_one_push_that_times_out_stops_no_other_and_two_in_a_row_do():
    store = (build := FakeBuild(artefacts := artefacts_of(a=1, b=1, c=1, d=1, e=1), store=STORE)).store
    build.faults = {f"push {name}": RegistryError("push", STORE, "timeout") for name in "acd"}
    for name in "abcde":
        store.push(artefacts[name])
    assert (build.of("push"), build.warnings[-1].endswith("in this run")) == (list("abcd"), True)
