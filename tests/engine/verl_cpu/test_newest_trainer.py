"""The release nearest to the commit in verl-vllm0.32 trains, on verl-cpu's own vLLM and torch."""

import pytest

from support.cli import imgbuild

pytestmark = pytest.mark.extended

MATRIX = """
schema: 1
stacks:
  newest:
    extends: verl-cpu
    cutoff: 2026-11-13
    pins: {verl: 0.9.1, flash-attn: null, aiter: null}
    pip: [transferqueue==0.1.11]
"""


def test_verl_0_9_1_passes_the_cpu_trainer(tmp_path, tag):
    (tmp_path / "matrix.yaml").write_text(MATRIX)
    run = imgbuild("build", "newest", "--tag", tag, "--json", cwd=tmp_path, timeout=3600)
    assert run.named("checks")["grpo-trainer-cpu"]["status"] == "pass"
