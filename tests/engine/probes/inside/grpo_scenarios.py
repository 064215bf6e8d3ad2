"""The reference GRPO run, sound and sabotaged."""

import string
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

from probes import grpo_loop, tiny_model
from probes.grpo_loop import completion_logprobs, group_advantages, load_policy
from probes.grpo_record import Settings
from probes.grpo_reference import probe, settings_for


def flipped_advantage():
    with patch.object(grpo_loop, "group_advantages", lambda *arguments: -group_advantages(*arguments)):
        return probe(Settings())


def nan_weights():
    model, tokenizer = load_policy(Settings())
    model.lm_head.weight.data[0, 0] = float("nan")
    with patch.object(grpo_loop, "load_policy", return_value=(model, tokenizer)):
        return probe(Settings(steps=2))


def training_pass_misses_a_token():
    def blind_to_first_token(model, rollout):
        mask = rollout.mask.clone()
        mask[:, 0] = 0
        return completion_logprobs(model, replace(rollout, mask=mask))

    with patch.object(grpo_loop, "completion_logprobs", blind_to_first_token):
        return probe(Settings(steps=2))


def model_from_a_folder():
    with TemporaryDirectory() as folder:
        for part in tiny_model.make(string.ascii_lowercase, heads=1, layers=1):
            part.save_pretrained(folder)
        return probe(settings_for(folder, seed=0))


SCENARIOS = {
    **{f"seed {seed}": partial(probe, Settings(seed=seed)) for seed in range(10)},
    "zero learning rate": partial(probe, Settings(learning_rate=0)),
    "flipped advantage": flipped_advantage,
    "NaN weights": nan_weights,
    "log-probability mismatch": training_pass_misses_a_token,
    "folder": model_from_a_folder,
}
