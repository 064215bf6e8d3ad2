"""What `explain` says where no signature fits, and what it adds for an image."""

import io
import json
from pathlib import Path

import pytest

from imgbuild.explain.logs import explain
from imgbuild.explain.with_image import with_image
from imgbuild.manifest import Manifest
from support.cli import imgbuild

TRACEBACK = [
    "Traceback (most recent call last):",
    '  File "/opt/venv/lib/python3.12/site-packages/verl/reward.py", line 7, in score',
    "    return table[source]",
]
HEALTHY = sorted(Path(__file__).parent.glob("logs/healthy.*"))


def explained(*lines):
    return explain(io.BufferedReader(io.BytesIO("\n".join(lines).encode())), name="the log")


@pytest.mark.parametrize("error", ["KeyError: 'gsm9k'", "StopIteration", "subprocess.TimeoutExpired: after 5 seconds"])
@pytest.mark.parametrize(
    "prefix", ["", "[rank3]: ", " 7: ", "#12 3.4 ", "(EngineCore_DP0 pid=9) ERROR 01-01 00:00:01 [core.py:470] "]
)
def test_the_first_error_comes_with_its_traceback(prefix, error):
    report = explained("start", *(prefix + line for line in (*TRACEBACK, error, *TRACEBACK, "ValueError: later")))
    assert report.findings == []
    assert (report.unknown.line, report.unknown.text, report.unknown.traceback) == (5, error, TRACEBACK)


def test_another_process_does_not_get_into_it():
    lines = [line for own in (*TRACEBACK, "KeyError: 1") for line in (f"(A pid=1) {own}", "(B pid=2) Loading: 5%")]
    unknown = explained(*lines).unknown
    assert (unknown.text, unknown.traceback) == ("KeyError: 1", TRACEBACK)


def test_the_error_inside_rays_wrapper_is_the_real_one():
    wrapper = "ray.exceptions.RayTaskError(KeyError): ray::Worker.step() (pid=1, ip=192.0.2.1)"
    assert explained(*TRACEBACK, wrapper, *TRACEBACK[1:], "KeyError: 1").unknown.text == "KeyError: 1"


@pytest.mark.parametrize("cut", range(0, 160, 20))
def test_a_traceback_may_span_blocks(cut):
    filler = "x" * 63 + "\n"
    text = filler * (((1 << 18) - cut) // len(filler)) + "\n".join(TRACEBACK)
    assert explained(text, "KeyError: 1", filler * 5000).unknown.traceback == TRACEBACK


@pytest.mark.parametrize(
    "line",
    [
        "  what():  vector::_M_range_check",
        "run.sh: line 2: 9 Segmentation fault (core dumped) python",
        "error: no luck",
    ],
)
def test_an_error_without_a_traceback(line):
    assert explained("start", line).unknown.text == line.strip()


@pytest.mark.parametrize("log", HEALTHY, ids=lambda log: log.stem)
def test_a_healthy_log_has_no_error(log):
    assert explained(log.read_text()).unknown is None


def test_the_warnings_of_a_start_are_no_fault_even_before_the_first_step():
    report = explained(
        Path(__file__).with_name("logs").joinpath("healthy.training.log").read_text().partition("step:1")[0]
    )
    assert (report.findings, report.unknown) == ([], None)


@pytest.mark.parametrize(
    "step", ["step:1 - loss:2", "step:  2  loss:  7.1", "step 00001/00100 (1%)", "step 1: {'loss': 2}"]
)
def test_an_error_that_training_survives_does_not_count(step):
    report = explained(*TRACEBACK, "ImportError: cannot import name 'x' from 'y'", step, *TRACEBACK, "KeyError: 2")
    assert (report.findings, report.unknown.text) == ([], "KeyError: 2")


def test_a_known_cause_needs_no_unknown_one_but_a_symptom_may():
    assert explained(*TRACEBACK, "OSError: No space left on device").unknown is None
    for lines in (
        [*TRACEBACK, "KeyError: 1", "The actor died unexpectedly"],
        ["WARNING optional: ModuleNotFoundError: No module named 'opt'", *TRACEBACK, "KeyError: 1"],
    ):
        report = explained(*lines)
        assert (len(report.findings), report.unknown.text) == (1, "KeyError: 1")


def test_the_command_shows_it_without_credentials():
    log = "\n".join([*TRACEBACK, "    get('https://me:sesame@host.example')", "KeyError: 1"])
    shown = imgbuild("explain", stdin=log).stdout
    assert all(words in shown for words in ("the cause is unknown", "in score", "KeyError: 1"))
    assert "sesame" not in shown
    assert json.loads(imgbuild("explain", "--json", stdin=log).stdout)["findings"] == []


@pytest.fixture
def manifest():
    components = {
        "aiter": {"pin": "main", "version": "0.1.12.post2.dev400", "commit": "a" * 40, "key": "k"},
        "triton": {"pin": "3.5.1", "version": "3.5.1"},
        "verl": {"pin": "v0.9.0", "version": "0.9.0", "commit": "b" * 40, "key": "k"},
    }
    stated = {"imgbuild": "0", "stack": "s", "toolchain": "t", "archs": ["gfx950"], "rocm": "7.0", "python": "3.12"}
    packages = {"datasets": "2.14.0", "pyarrow": "21.0.0", "require": "1"}
    return Manifest(
        **stated, rocm_torch=True, components=components, packages=packages, lock={"aiter": {"date": "2026-06-01"}}
    )


def test_an_image_adds_the_versions_and_the_rule_that_they_break(manifest):
    report = with_image(explained("RuntimeError: aiter gluon kernels require triton>=3.6.0, found 3.5.1"), manifest, {})
    [finding] = report.findings
    assert finding.versions == {"aiter": "aaaaaaaaa of 2026-06-01", "triton": "3.5.1"}
    assert [rule.name for rule in finding.rules] == ["aiter-needs-newer-triton"]
    assert [rule.name for rule in report.broken_rules] == ["aiter-needs-newer-triton", "pyarrow-too-new-for-datasets"]


def test_an_unknown_error_gets_the_versions_of_its_traceback(manifest):
    unknown = with_image(explained(*TRACEBACK, "KeyError: 1"), manifest, {}).unknown
    assert (unknown.versions, unknown.rules) == ({"verl": "0.9.0"}, [])
