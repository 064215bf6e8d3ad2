"""The trainers' verdicts, on made-up logs in each trainer's format."""

import asyncio
import json
import sys
from types import SimpleNamespace

import pytest

from probes import (
    letter_task,
    machine,
    megatron_grpo,
    nanochat_pretrain,
    primus_pretrain,
    torchtune_lora,
)
from probes.training import Log, Trainer, judge, train

FORMATS = {
    "grpo": (
        Trainer("vime", megatron_grpo.STEPS, megatron_grpo.STEP_LINE),
        "\x1b[36m(MegatronTrainRayActor pid=7)\x1b[0m model.py:600 - step {step}: "
        "{{'train/loss': 0.5, 'train/pg_loss': {loss}, 'train/grad_norm': {gradient}, 'train/step': {step}}}",
    ),
    "megatron": (
        Trainer("megatron", primus_pretrain.STEPS, primus_pretrain.JOBS["megatron"].step_line),
        " iteration {step:8}/       3 | consumed samples: 2 | lm loss: {loss:.6E} | loss scale: 1.0 | "
        "grad norm: {gradient:.3f} | number of nan iterations:   0 |",
    ),
    "torchtitan": (
        Trainer("torchtitan", primus_pretrain.STEPS, primus_pretrain.JOBS["torchtitan"].step_line),
        "\x1b[31mstep: {step:2}  \x1b[32mloss: {loss:7.4f}  \x1b[38;2;180;60;0mgrad_norm: {gradient:7.4f}  tps: 9",
    ),
    "torchtune": (torchtune_lora.TRAINER, "1|2|Loss: 9: 10%| 2/20 Step {step} | loss:{loss} lr:0.0005 "),
    "nanochat": (nanochat_pretrain.TRAINER, "step {step:05d}/00030 (3.33%) | loss: {loss:.6f} | lrm: 1.00 | dt: 9ms"),
}
NAN, INF = float("nan"), float("inf")


def verdict(name, *, loss=lambda step: 7 - step / 10, gradient=1.5, missing=0, copies=1):
    trainer, line = FORMATS[name]
    log = Log()
    for step in range(trainer.steps - missing):
        for _ in range(copies):
            log.read(trainer, line.format(step=step, loss=loss(step), gradient=gradient))
    return judge(trainer, log)


@pytest.mark.parametrize("name", FORMATS)
def test_a_right_run_passes_and_a_wrong_one_fails(name):
    assert (verdict(name).status, verdict(name).metrics["first_loss"]) == ("pass", 7)
    assert "loss is not finite" in verdict(name, loss=lambda step: NAN if step == 1 else 7 - step).detail
    assert "logged only" in verdict(name, missing=1, copies=2).detail


@pytest.mark.parametrize("name", ["grpo", "megatron", "torchtitan"])
def test_wrong_gradients_fail(name):
    assert "gradients are not finite" in verdict(name, gradient=INF).detail
    assert "every gradient is zero" in verdict(name, gradient=0.0).detail


@pytest.mark.parametrize("name", ["torchtune", "nanochat"])
def test_without_gradients_to_judge_the_loss_must_fall(name):
    assert "loss did not fall" in verdict(name, loss=lambda _: 6.93).detail


def test_a_failed_command_ends_the_run_with_its_exception(tmp_path):
    commands = [[sys.executable, "-c", "raise RuntimeError('No HIP GPUs')"], ["touch", "trained"]]
    found = train(Trainer("vime", 3, megatron_grpo.STEP_LINE), commands, tmp_path, {})
    assert found.detail == "vime exited with 1 after 0 of 3 steps: RuntimeError: No HIP GPUs"
    assert not (tmp_path / "trained").exists()


def test_a_launcher_that_swallows_a_failure_does_not_pass(tmp_path):
    found = train(torchtune_lora.TRAINER, [["sh", "-c", "echo ValueError: W and B is $WANDB_MODE"]], tmp_path, {})
    assert (found.status, found.detail.endswith("ValueError: W and B is disabled")) == ("fail", True)


def test_the_prompts_can_be_scored_one_at_a_time_or_together(tmp_path):
    megatron_grpo.write_prompts(tmp_path / "prompts.jsonl")
    label = json.loads((tmp_path / "prompts.jsonl").read_text().splitlines()[0])["label"]
    sample = SimpleNamespace(label=label, response=f"{label[-1]}?")
    assert asyncio.run(letter_task.score_samples(None, sample)) == 0.5
    assert asyncio.run(letter_task.score_samples(None, [sample, sample], evaluation=False)) == [0.5, 0.5]


def test_a_tree_is_found_even_when_its_package_is_split(tmp_path, monkeypatch):
    for folder in ("site/split_package/bridge", "anywhere/split_package/training"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "anywhere")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert machine.tree_of("split_package.training") == tmp_path / "anywhere"
    with pytest.raises(ModuleNotFoundError, match="not on the Python path"):
        machine.tree_of("split_package.absent")
