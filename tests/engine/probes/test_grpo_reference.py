import json

import pytest

from probes.verdict import MARKER

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def verdicts(verdicts_of):
    return verdicts_of("grpo_scenarios")


@pytest.mark.parametrize("scenario", [*(f"seed {seed}" for seed in range(10)), "folder"])
def test_a_sound_run_passes(verdicts, scenario):
    assert verdicts[scenario]["status"] == "pass", verdicts[scenario]["detail"]


@pytest.mark.parametrize(
    ("scenario", "fault"),
    [
        ("zero learning rate", "weights did not change; held-out reward did not rise"),
        ("flipped advantage", "held-out reward did not rise"),
        ("NaN weights", "loss is not finite; gradients are not finite"),
        ("log-probability mismatch", "sampled and recomputed log-probabilities disagree"),
    ],
)
def test_a_sabotaged_run_fails_for_that_reason(verdicts, scenario, fault):
    assert verdicts[scenario]["status"] == "fail"
    assert verdicts[scenario]["detail"].startswith(fault)


def test_a_missing_model_folder_is_named(python_in_image):
    done = python_in_image("-m", "probes.grpo_reference", "--model", "/models/absent")
    assert done.exit_code == 1
    assert "no model folder /models/absent" in json.loads(done.stdout.split(MARKER)[1])["detail"]
