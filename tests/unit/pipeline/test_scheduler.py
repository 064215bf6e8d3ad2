"""The order of a build's tasks, and what a failure stops, on a fake builder."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imgbuild.errors import FailedError, HostError
from imgbuild.pipeline.scheduler import MOST_LIGHT_TASKS
from support.graphs import LOCAL, REMOTE, FakeBuild, artefacts_of

STORE = "registry.example/store"


def test_all_that_is_cheap_comes_first_and_then_the_heaviest_compile():
    build = FakeBuild(artefacts_of(light=1, heavy=9, plain=None, packages=True))
    assert build.run() is None
    cheap = {"build toolchain", "build build-tools", "build plain", "build packages"}
    assert set(build.events[:-5]) == cheap | {f"fetch {name}" for name in ("light", "heavy", "plain")}
    assert build.events[-5:] == ["test 1", "compile heavy", "test 2", "compile light", "build image"]
    assert build.tested == [["plain"], ["heavy", "plain"]]
    assert "light: waiting for a builder" in build.states


def test_with_nothing_to_compile_nothing_is_fetched_ahead_or_tested_early():
    build = FakeBuild(artefacts_of(done=9, plain=None), toolchain="reuse", build_tools="reuse", done="reuse")
    assert build.run() is None
    assert build.events == ["build plain", "build image"]
    assert "done: reused" in build.states


@pytest.mark.parametrize("weight", [9, None], ids=["compiled", "not compiled"])
def test_a_heavy_component_may_need_a_light_one(weight):
    build = FakeBuild(artefacts_of(light=1, heavy=weight, needs={"heavy": ["light"]}))
    assert build.run() is None
    made = [event.split()[1] for event in build.events if event.startswith(("compile", "build"))]
    assert made[-3:] == ["light", "heavy", "image"]


def test_only_the_goals_and_their_needs_are_made():
    build = FakeBuild(artefacts_of(one=1, other=1), toolchain="reuse")
    assert build.run("one") is None
    assert build.events == ["build build-tools", "fetch one", "test 1", "compile one"]


@pytest.mark.parametrize("fault", ["compile heavy", "build plain"])
def test_a_component_that_fails_stops_only_the_image(fault):
    build = FakeBuild(artefacts_of(light=1, heavy=9, plain=None))
    build.faults[fault] = error = FailedError("broken")
    assert build.run() is error
    assert build.statuses(fault.split()[1], "light", "image") == ["failed", "done", "not-run"]
    assert "image: not run" in build.states


@pytest.mark.parametrize("fault", ["fetch light", "fetch plain", "build packages", "build toolchain", "test 1"])
def test_a_cheap_failure_stops_every_compile(fault):
    build = FakeBuild(artefacts_of(light=1, heavy=9, plain=None, packages=True))
    build.faults[fault] = error = FailedError("broken")
    assert build.run() is error
    assert (build.of("compile"), build.statuses("heavy")) == ([], ["not-run"])


def test_a_failed_test_stops_the_next_compile_and_lets_a_running_one_end():
    build = FakeBuild(artefacts_of(last=1, quick=5, slow=9), builders=(LOCAL, LOCAL))
    build.faults["test 2"] = error = FailedError("quick does not import")
    build.holds["compile slow"] = "warning"
    assert build.run() is error
    assert build.statuses("quick", "slow", "last") == ["done", "done", "not-run"]
    assert "The compiles that have begun go on" in build.warnings[0]


def test_builders_compile_side_by_side_and_the_first_takes_the_heaviest():
    build = FakeBuild(artefacts_of(light=1, heavy=9), builders=(REMOTE, LOCAL), store=STORE)
    build.holds = {"compile heavy": "compile light", "compile light": "compile heavy"}
    assert build.run() is None
    assert [build.results[name].builder for name in ("heavy", "light")] == ["remote", "local"]


def test_every_error_is_reported_and_the_first_decides_the_exit_code():
    build = FakeBuild(artefacts_of(one=1, two=9))
    build.faults = {"compile one": HostError("no disk"), "compile two": FailedError("no luck")}
    error = build.run()
    assert (error.exit_code, str(error).split()) == (3, ["no", "disk", "no", "luck"])


@st.composite
def projects(draw):
    names = [f"c{number}" for number in range(draw(st.integers(1, 5)))]
    weights = {name: draw(st.none() | st.integers(0, 3)) for name in names}
    needs = {name: [other for other in names[:index] if draw(st.booleans())] for index, name in enumerate(names)}
    actions = {name: draw(st.sampled_from(["build", "build", "pull", "reuse"])) for name in names}
    builders = draw(st.lists(st.sampled_from([LOCAL, REMOTE]), min_size=1, max_size=3))
    return artefacts_of(needs=needs, shares=draw(st.sampled_from([0, 2])), packages=True, **weights), actions, builders


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(projects())
def test_any_project_is_built_whole_with_each_artefact_once_and_after_its_needs(project):
    artefacts, actions, builders = project
    pulled = [name for name, action in actions.items() if action == "pull"]
    build = FakeBuild(artefacts, builders=builders, store=STORE, in_store=pulled, **actions)
    assert build.run() is None
    assert set(build.statuses(*(name for name, one in artefacts.items() if one.kind != "share"))) == {"done"}
    assert len(set(build.events)) == len(build.events)
    arrivals = [event.split() for event in build.events if event.startswith(("build", "compile", "pull"))]
    for position, (verb, name) in enumerate(arrivals):
        later = {other for _, other in arrivals[position:]}
        assert verb == "pull" or not later & set(artefacts[name].needs)


def test_the_tasks_that_run_at_once_are_bounded():
    build = FakeBuild(artefacts_of(**{f"c{number}": None for number in range(40)}))
    running, most = set(), []

    def slowly(artefact, _builder, without):
        running.add(artefact.name)
        time.sleep(0.01)
        most.append(len(running))
        running.remove(artefact.name)

    build.build = slowly
    assert build.run() is None
    assert 1 < max(most) <= MOST_LIGHT_TASKS
