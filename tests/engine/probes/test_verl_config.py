"""The trainer probe against real verl releases: the one before the pinned commits and the one after."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from probes import verl_grpo, verl_job

pytestmark = pytest.mark.slow

OVERRIDES = verl_job.overrides(Path("/job/model"), Path("/job/prompts.jsonl"))
COMPOSE = """
import json, sys, hydra, omegaconf
with hydra.initialize_config_dir(sys.argv[1], version_base=None):
    print(json.dumps(omegaconf.OmegaConf.to_container(hydra.compose("ppo_trainer", sys.argv[2:]))))
"""


def install(folder, *arguments):
    subprocess.run(
        [find_uv_bin(), "pip", "install", "-q", "-p", sys.executable, "--target", folder, *arguments], check=True
    )


@pytest.fixture(scope="module", params=["0.8.0", "0.9.0"])
def site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("verl")
    install(folder, "hydra-core==1.3.2")
    install(folder, "--no-deps", f"verl=={request.param}")
    return folder


def compose(site, overrides):
    command = [sys.executable, "-c", COMPOSE, site / "verl/trainer/config", *overrides]
    return subprocess.run(command, cwd=site, capture_output=True, text=True)


def test_hydra_accepts_the_overrides(site):
    done = compose(site, OVERRIDES)
    assert done.returncode == 0, done.stderr
    config = json.loads(done.stdout)
    rollout = config["actor_rollout_ref"]["rollout"]
    assert config["trainer"]["logger"] == ["console"]
    assert Path(config["reward"]["custom_reward_function"]["path"]).is_file()
    assert config["data"]["train_batch_size"] * rollout["n"] % rollout["agent"]["num_workers"] == 0
    # The floor of memory use is measured while vLLM sleeps.
    assert rollout["free_cache_engine"]


def test_the_trainer_is_the_one_that_users_get(site):
    default, probed = (json.loads(compose(site, overrides).stdout) for overrides in ([], OVERRIDES))
    assert probed["trainer"].get("use_v1") == default["trainer"].get("use_v1")
    assert probed.get("transfer_queue") == default.get("transfer_queue")


def test_hydra_accepts_them_for_megatron_too(site):
    done = compose(site, verl_job.overrides(Path("/job/model"), Path("/job/prompts.jsonl"), trainer="megatron"))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["actor_rollout_ref"]["actor"]["strategy"] == "megatron"


def test_hydra_would_refuse_a_misspelt_override(site):
    assert "Could not override 'trainer.n_gpus'" in compose(site, [*OVERRIDES, "trainer.n_gpus=1"]).stderr


@pytest.mark.parametrize("metric", [verl_grpo.LOSS, verl_grpo.GRADIENT, verl_grpo.CORRELATION])
def test_verl_knows_the_metrics_that_are_judged(site, metric):
    # verl adds the prefix of the actor's metrics at run time.
    name = f'{metric.removeprefix("actor/")}"'
    sources = [*site.glob("verl/workers/**/*.py"), *site.glob("verl/utils/debug/*.py")]
    assert any(name in path.read_text() for path in sources)
