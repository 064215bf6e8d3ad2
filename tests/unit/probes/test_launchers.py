"""What the probes hand to a project's launcher. The launchers here are stand-ins."""

import os
from pathlib import Path

import pytest
import yaml

from probes import machine, megatron_grpo, primus_pretrain
from support.hosts import write

PRIMUS_CONFIG = """
work_group: ${PRIMUS_TEAM:amd}
modules:
  pre_trainer:
    model: qwen3_0.6b.yaml
    overrides:
      optimizer: {lr: 3.0e-4}
"""
# It keeps the config that it is given, and logs three steps in each back end's format.
PRIMUS_CLI = """
cp "$6" given.yaml
for n in 1 2 3; do echo "step: $n loss: 7 grad_norm: 1"; echo "iteration $n/3 lm loss: 7 grad norm: 1"; done
"""


@pytest.fixture
def downloads(monkeypatch):
    names = []
    monkeypatch.setattr(machine, "download_model", lambda name, *_: names.append(name) or Path("/downloaded"))
    return names


@pytest.mark.parametrize(
    ("backend", "downloaded", "model"),
    [("torchtitan", ["Qwen/Qwen3-0.6B"], {"hf_assets_path": "/downloaded"}), ("megatron", [], None)],
)
def test_primus_finds_the_tokenizers_folder_in_its_config(tmp_path, monkeypatch, downloads, backend, downloaded, model):
    monkeypatch.setattr(machine, "gpu_archs", lambda: ["gfx950"])
    write(tmp_path, f"examples/{backend}/configs/MI355X/{primus_pretrain.JOBS[backend].config}", PRIMUS_CONFIG)
    write(tmp_path, "runner/primus-cli", PRIMUS_CLI)
    assert primus_pretrain.probe(backend, str(tmp_path)).status == "pass"
    given = yaml.safe_load((tmp_path / "given.yaml").read_text())
    assert given["modules"]["pre_trainer"]["overrides"].pop("model", None) == model
    assert given == yaml.safe_load(PRIMUS_CONFIG)
    assert downloads == downloaded


def test_the_grpo_trainers_get_the_images_python_path_and_only_the_probes_besides(tmp_path, monkeypatch, downloads):
    monkeypatch.setenv("PYTHONPATH", "/from/the/image")
    monkeypatch.setattr(machine, "tree_of", lambda _: tmp_path)
    monkeypatch.setattr(machine, "stay_offline", lambda: None)
    monkeypatch.setattr(megatron_grpo, "commands", lambda *_: [["sh", "-c", "printf $PYTHONPATH >seen"]])
    megatron_grpo.probe("miles")
    probes, *rest = (tmp_path / "seen").read_text().split(os.pathsep)
    assert Path(probes, "probes/letter_task.py").exists()
    assert rest == ["/from/the/image"]
