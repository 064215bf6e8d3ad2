from dataclasses import replace
from math import inf, nan

import pytest

from probes import letter_task
from probes.grpo_record import TrainingRecord
from probes.grpo_reference import judge

SOUND = TrainingRecord(
    "cpu", [0.0, -0.1], [1.5, 0.0], logprob_gap=1e-6, weight_change=0.02, held_out_before=0.1, held_out_after=0.8
)


def test_a_sound_record_passes():
    assert judge(SOUND, must_learn=True).status == "pass"


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"losses": [0.0, nan]}, "loss is not finite"),
        ({"gradient_norms": [inf, 1.0]}, "gradients are not finite"),
        ({"weight_change": nan}, "weights are not finite"),
        ({"weight_change": 0.0}, "weights did not change"),
        ({"logprob_gap": 0.05}, "sampled and recomputed log-probabilities disagree"),
        ({"logprob_gap": nan}, "sampled and recomputed log-probabilities disagree"),
        ({"held_out_after": 0.25}, "held-out reward did not rise"),
    ],
)
def test_each_fault_fails_alone(change, fault):
    verdict = judge(replace(SOUND, **change), must_learn=True)
    assert (verdict.status, verdict.detail.split(" (")[0]) == ("fail", fault)


def test_a_given_model_need_not_learn():
    assert judge(replace(SOUND, held_out_after=0.0), must_learn=False).status == "pass"


@pytest.mark.parametrize(("completion", "reward"), [("tt", 1), ("ta", 0.5), ("t", 0.5), ("", 0), ("test", 0.5)])
def test_reward_is_the_share_of_the_last_letter(completion, reward):
    assert letter_task.reward("east", completion, least_length=2) == reward


def test_no_word_repeats_so_that_held_out_words_are_unseen():
    words = letter_task.shuffled_words(seed=3)
    assert len(set(words)) == len(words)
