"""Real verl, Ray and vLLM under the variables that a launch sets on a host with several GPUs.

The host is a stand-in sysfs tree, Ray is made to count two AMD GPUs, and the arithmetic is done on the CPU.
"""

import json
from dataclasses import replace

import pytest

from imgbuild.files import SHIPPED_MATRIX
from imgbuild.host.launch import plan_launch
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select
from imgbuild.smoke.suite_input import PROBE_FILES, WORK_FOLDER
from probes.verdict import MARKER
from support.hosts import stand_in_host

pytestmark = pytest.mark.extended

SITE = "/opt/venv/lib/python3.12/site-packages"
TWO_GPUS = "smi_initialize = smi_shutdown = lambda: None\nsmi_get_device_count = lambda: 2\n"
UNDO_EDIT = """
import pathlib, sys
path, find, replace = sys.argv[1:]
text = pathlib.Path(path).read_text()
assert replace in text
pathlib.Path(path).write_text(text.replace(replace, find))
"""


@pytest.fixture
def train(engine, verl_cpu, tmp_path):
    def run(gpus, *, edited, user_env=None):
        host = stand_in_host(tmp_path / "host", "mi355x")
        launch = plan_launch(image=verl_cpu, environ={}, root=host, gpus=gpus, isolated=True, user_env=user_env or {})
        options = replace(launch.container_options(), devices=(), ulimits={})
        (counter := tmp_path / "counter.py").write_text(TWO_GPUS)
        with engine.containers.running(verl_cpu, options) as container:
            container.copy_in({f"{SITE}/ray/_private/thirdparty/pyamdsmi/__init__.py": counter, **PROBE_FILES})
            for patch in () if edited else select(Definitions(SHIPPED_MATRIX), Choice("verl")).built["verl"].patches:
                undo = ["python", "-c", UNDO_EDIT, f"{SITE}/{patch.edit}", patch.find, patch.replace]
                assert container.execute(undo).exit_code == 0
            done = container.execute(["python", "-m", "probes.verl_grpo", "--cpu"], workdir=WORK_FOLDER)
        print(done.stdout, done.stderr)
        return launch.env.get("HIP_VISIBLE_DEVICES"), json.loads(done.stdout.rpartition(MARKER)[2])

    return run


def test_a_mask_stops_verl_as_it_is_published(train):
    _, verdict = train("0,3", edited=False, user_env={"HIP_VISIBLE_DEVICES": "0,1"})
    assert verdict["status"] == "fail"
    assert "after 0 of 12 steps: first ValueError: Inconsistent values found" in verdict["detail"]


def test_it_trains_on_gpus_that_the_render_nodes_choose(train):
    mask, verdict = train("0,3", edited=False)
    assert (mask, verdict["status"]) == (None, "pass"), verdict


def test_with_our_edit_it_trains_under_the_mask_that_an_order_needs(train):
    mask, verdict = train("3,0", edited=True)
    assert (mask, verdict["status"]) == ("1,0", "pass"), verdict
