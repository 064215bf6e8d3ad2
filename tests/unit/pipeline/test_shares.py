"""Where the shares of a compile go, and what the loss of one costs, on a fake builder."""

import pytest

from imgbuild.engine.transfers import RegistryError
from imgbuild.errors import FailedError, HostError
from imgbuild.pipeline.runner import UnfinishedShareError
from support.graphs import LOCAL, REMOTE, FakeBuild, artefacts_of

STORE = "registry.example/store"


def shared(count=2, builders=(LOCAL, REMOTE), **settings):
    return FakeBuild(artefacts_of(one=1, shares=count), builders=builders, store=STORE, **settings)


def test_shares_compile_side_by_side_and_their_component_last():
    build = shared()
    build.holds = {"compile one.1": "compile one.2", "compile one.2": "compile one.1"}
    assert build.run() is None
    assert (build.of("compile")[-1], build.without["one"], len(build.tested)) == ("one", [], 1)


def test_a_stored_component_needs_no_share_and_a_stored_share_no_compile():
    build = shared(in_store=["one"], one="pull")
    assert (build.run(), build.of("compile")) == (None, [])
    build = shared(in_store=["one.1"], **{"one.1": "pull"})
    assert (build.run(), build.of("compile")) == (None, ["one.2", "one"])


@pytest.mark.parametrize("error", [UnfinishedShareError("it ended early"), HostError("no disk")])
def test_a_lost_share_is_a_warning_unless_it_was_asked_for(error):
    build = shared(builders=[LOCAL])
    build.faults["compile one.1"] = error
    assert build.run() is None
    assert (build.without["one"], build.statuses("one.1", "image")) == (["one.1"], ["failed", "done"])
    assert "one.1" not in build.of("push")
    assert "This share is lost" in build.warnings[0]

    build = shared(builders=[LOCAL])
    build.faults["compile one.1"] = error
    assert build.run("one.1") is error


def test_a_compile_error_in_a_share_fails_its_component():
    build = shared()
    build.faults["compile one.2"] = error = FailedError("no such type")
    assert build.run() is error
    assert build.statuses("one") == ["not-run"]


def test_another_builder_does_without_a_share_that_never_reached_the_store():
    build = shared(builders=[REMOTE], **{"one.1": "reuse"}, in_store=["toolchain", "build-tools"])
    build.faults["push one.1"] = RegistryError("push", STORE, "denied")
    assert build.run("one") is None
    assert build.without["one"] == ["one.1"]


def test_a_builder_that_stops_answering_gets_no_more_work():
    build = shared(4, builders=(REMOTE, LOCAL))
    build.lost = {REMOTE}
    assert build.run() is None
    assert (sorted(build.of("compile")), build.without["one"]) == (["one", "one.1", "one.2", "one.3", "one.4"], [])
    assert build.warnings == ["the builder 'remote' no longer answers, so one.1 goes to another"]


def test_the_loss_of_the_last_builder_is_the_hosts_fault():
    build = shared(builders=[REMOTE])
    build.lost = {REMOTE}
    error = build.run()
    assert (error.exit_code, error.cause) == (3, "the builder 'remote' no longer answers")
