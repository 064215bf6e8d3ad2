import json
import sys
import threading
from math import inf, isnan, nan
from pathlib import Path

import pytest

from probes import letter_task, verl_job
from probes.memory_watch import FloorWatch, used_host_mib
from probes.verl_grpo import CORRELATION, GRADIENT, LOSS, TrainerLog, follow, judge
from probes.verl_job import STEPS

STEP = {LOSS: -0.01, GRADIENT: 1.5, CORRELATION: 0.999}
LEVEL = [5000] * STEPS


def test_reads_a_step_through_rays_prefix_and_numpys_wrappers():
    line = (
        "\x1b[36m(TaskRunner pid=7)\x1b[0m step:3 - actor/pg_loss:np.float64(-1.5e-05) - actor/grad_norm:nan"
        " - perf/time_per_step:2.5 - training/global_step:3\n"
    )
    metrics = verl_job.step_metrics(line)
    assert isnan(metrics.pop(GRADIENT))
    assert metrics == {LOSS: -1.5e-05, "perf/time_per_step": 2.5, "training/global_step": 3}
    assert verl_job.step_metrics("Training Progress: 25% - global_step:3 - eta") is None


def test_there_is_a_full_batch_for_every_step_and_verl_can_score_it(tmp_path):
    verl_job.write_prompts(tmp_path / "prompts.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "prompts.jsonl").read_text().splitlines()]
    assert f"data.train_batch_size={len(rows) // STEPS}" in verl_job.overrides(tmp_path, tmp_path)
    truth = rows[0]["reward_model"]["ground_truth"]
    score = letter_task.compute_score(data_source="", solution_str=f"{truth[-1]}?", ground_truth=truth, extra_info={})
    assert score == 0.5


@pytest.mark.parametrize(
    ("floors", "status"),
    [
        pytest.param(LEVEL, "pass", id="level"),
        pytest.param([0, 3000, 4500, *LEVEL[3:]], "pass", id="warm-up"),
        pytest.param([*LEVEL[1:], 60000], "pass", id="one stray reading"),
        pytest.param([5000 + 300 * (step % 2) for step in range(STEPS)], "pass", id="jitter"),
        pytest.param([5000 + 160 * step for step in range(STEPS)], "fail", id="leaks the weights"),
        pytest.param([5000 + 2048 * (step // 3) for step in range(STEPS)], "fail", id="leaks now and then"),
        pytest.param([*(5000 + 2048 * step for step in range(STEPS - 1)), 0], "fail", id="leaks, then exits"),
    ],
)
def test_a_leak_is_told_from_noise(floors, status):
    verdict = judge(TrainerLog(steps=[STEP] * STEPS, floors_mib=floors))
    assert (verdict.status, "GPU memory leaks" in verdict.detail) == (status, status == "fail")


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ([STEP] * 3, "verl logged only 3 of 12 steps"),
        ([STEP] * 11 + [{LOSS: 0.0, GRADIENT: 1.0}], f"verl did not log {CORRELATION}"),
        ([STEP] * 11 + [STEP | {LOSS: nan}], "loss is not finite"),
        ([STEP] * 11 + [STEP | {GRADIENT: inf}], "gradients are not finite"),
        ([STEP | {GRADIENT: 0.0}] * 12, "every gradient is zero"),
        ([STEP] * 11 + [STEP | {CORRELATION: 0.1}], "the rollout and the trainer disagree"),
        ([STEP] * 11 + [STEP | {CORRELATION: nan}], "the rollout and the trainer disagree"),
    ],
)
def test_wrong_training_fails(steps, fault):
    verdict = judge(TrainerLog(steps=steps, floors_mib=LEVEL))
    assert (verdict.status, verdict.detail.split(" (")[0]) == ("fail", fault)


def stand_in_trainer(steps, ending=""):
    figures = " - ".join(f"{name}:{value}" for name, value in STEP.items())
    return [sys.executable, "-c", f"for n in range({steps}): print(f'step:{{n + 1}} - {figures}')\n{ending}"]


def test_follows_a_trainer_to_its_end(tmp_path):
    assert judge(follow(stand_in_trainer(STEPS), tmp_path, lambda: 5000)).status == "pass"


def test_a_crash_is_reported_with_its_exception(tmp_path):
    trainer = stand_in_trainer(2, "raise RuntimeError('No HIP GPUs are available')")
    verdict = judge(follow(trainer, tmp_path, lambda: 5000))
    assert verdict.detail == "verl exited with 1 after 2 of 12 steps: RuntimeError: No HIP GPUs are available"


def test_the_cause_is_reported_beside_the_exception_that_it_led_to(tmp_path):
    wrapper = "ray.exceptions.RayTaskError(ValueError): \x1b[36mray::TaskRunnerV1.run()\x1b[39m (pid=286)"
    ending = f"print({wrapper!r})\nprint('(Engine pid=7) ValueError: the cause')\n"
    ending += "raise RuntimeError('See root cause above')"
    verdict = judge(follow(stand_in_trainer(0, ending), tmp_path, lambda: 5000))
    assert verdict.detail.endswith("first ValueError: the cause; last RuntimeError: See root cause above")


def test_the_hosts_gauge_sees_memory_that_a_process_keeps():
    before = used_host_mib(Path("/proc").glob("self"))
    kept = b"x" * (100 << 20)
    assert used_host_mib(Path("/proc").glob("self")) - before == pytest.approx(len(kept) >> 20, abs=10)


def test_the_watch_keeps_the_lowest_reading_of_each_interval():
    readings, all_read = [900, 100, 800], threading.Event()

    def gauge():
        if readings:
            return readings.pop()
        all_read.set()
        return 700

    with FloorWatch(gauge) as watch:
        assert all_read.wait(10)
        assert [watch.take(), watch.take()] == [100, 700]
