"""A compile's progress, from what its step can see to what the user reads."""

import json
from types import SimpleNamespace

import pytest
from rich.console import Console

from imgbuild.cli import progress
from imgbuild.pipeline.pace import Headway, Pace
from support.steps import load_step

STATS = "# a.c\ndirect_cache_hit\n# b.c\ncache_miss\ndirect_cache_miss\n# c.c\npreprocessed_cache_hit\n"


def headway(done, total=100, **more):
    return Headway(**{"done": done, "total": total, "part": total and done / total, "hits": 0, "calls": done} | more)


def last_forecast(reports, pace=None):
    pace = pace or Pace()
    return [pace.forecast(report, now) for now, report in reports][-1]


@pytest.fixture
def step(tmp_path):
    (tmp_path / "stats").write_text(STATS)
    environment = {"CCACHE_STATSLOG": str(tmp_path / "stats"), "IMGBUILD_STATE": str(tmp_path)}
    return load_step("progress").Progress(tmp_path / "output", environment)


@pytest.mark.parametrize(
    ("output", "facts"),
    [
        ("[1/40] hipcc a.hip\n[10/40] hipcc b.hip\nwarning: [3/4] is odd\n", (10, 40, 0.25)),
        ("  [ 45%] Building HIP object\n", (3, None, 0.45)),
        ("Building wheel...\n", (3, None, None)),
    ],
)
def test_the_step_reads_the_build_systems_count_and_keeps_it(tmp_path, step, output, facts):
    (tmp_path / "output").write_text(output)
    expected = {"hits": 2, "calls": 3, **dict(zip(("done", "total", "part"), facts, strict=True))}
    assert step.now() == step.now() == expected


def test_with_batches_it_counts_their_sources_and_weighs_their_time(tmp_path, step):
    (tmp_path / "output").write_text("[1/7] hipcc a.hip\n")
    jobs = {"a": ["batch", ["a", "b", "c", "d"], 60], "b": ["sample", ["d"], 20], "c": ["batch", ["e", "f"], 20]}
    (tmp_path / "one.plan").write_text(json.dumps({"folder": "/src", "suffix": ".hip", "jobs": jobs}))
    (tmp_path / "done").write_text("/src/a.hip\n")
    assert step.now() == {"hits": 2, "calls": 3, "done": 4, "total": 6, "part": 0.6}


def test_the_time_left_follows_the_pace_since_ccaches_hits():
    reports = [(0, headway(0)), *((1 + 60 * minute, headway(50 + minute)) for minute in range(11))]
    assert last_forecast(reports).seconds_left == pytest.approx(40 * 60)


def test_there_is_no_forecast_without_a_pace():
    assert last_forecast([(0, headway(5)), (60, headway(5))]).seconds_left is None
    assert last_forecast([(0, headway(5)), (60, headway(90)), (70, headway(1, 500))]).seconds_left is None


def test_a_silent_build_system_is_measured_against_the_last_build():
    reports = [(0, headway(10, None)), (10, headway(20, None))]
    assert last_forecast(reports).total is None
    found = last_forecast(reports, Pace(earlier_calls=40))
    assert (found.total, found.seconds_left) == (40, 20)


def test_a_plain_log_gets_it_now_and_then_and_a_terminal_always(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(progress, "time", clock)
    plain, live, now = progress.Progress(live=False), progress.Progress(live=True), 0
    for display in (plain, live):
        display.state("vllm", "compiling")
    for now in range(100):
        for display in (plain, live):
            display.advance("vllm", headway(now, hits=7, seconds_left=4000))
    assert capsys.readouterr().err.splitlines() == [
        "vllm: compiling",
        "vllm: compiling for 11s: 11/100 objects, 7 ccache hits, about 1h06m left",
        "vllm: compiling for 1m12s: 72/100 objects, 7 ccache hits, about 1h06m left",
    ]
    Console(width=120).print(live)
    assert "99/100 objects, 7 ccache hits, about 1h06m left" in capsys.readouterr().out
