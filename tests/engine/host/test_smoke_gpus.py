"""Which GPUs each probe sees. The host is a stand-in sysfs tree, and /dev/null stands in for each device."""

import json
from dataclasses import replace

import pytest

from imgbuild.host.launch import Launch
from imgbuild.host.masks import MASKS
from imgbuild.network.site import Site
from imgbuild.smoke.session import SmokeOptions, smoke_test
from support.hosts import stand_in_host
from support.projects import package

pytestmark = pytest.mark.slow

LOOK = """
import glob, json, os
def self_test():
    masks = [name for name in os.environ if name.endswith("_VISIBLE_DEVICES")]
    print(json.dumps([sorted(int(node[-3:]) for node in glob.glob("/dev/dri/*")), masks]))
    return True
"""
PROBES = {
    "none": {},
    "one": {"gpus": 1},
    "one-again": {"gpus": 1},
    "all": {"gpus": 2, "all_gpus": True},
    "too-many": {"gpus": 4},
    "offline": {"gpus": 2, "downloads": ["a model"]},
}


@pytest.fixture
def launches(monkeypatch):
    """Those of the containers that were started."""
    seen, options_of = [], Launch.container_options

    def with_stand_in_devices(launch):
        seen.append(launch)
        # Not every engine may lift memlock.
        return replace(options_of(launch), devices=[f"/dev/null:{device}" for device in launch.devices], ulimits={})

    monkeypatch.setattr(Launch, "container_options", with_stand_in_devices)
    return seen


def test_each_probe_gets_the_gpus_that_it_declares(engine, project, tag, launches, tmp_path_factory, monkeypatch):
    probes = {name: {"module": "self_test", "args": ["look"], **needs} for name, needs in PROBES.items()}
    project.add("look", package("look", code=LOOK), probes=probes)
    project("build", "--no-smoke", "--tag", tag)
    for name in MASKS:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3,5")

    def smoke(host):
        launches.clear()
        logs = tmp_path_factory.mktemp("logs")
        report = smoke_test(
            engine, Site(), tag, SmokeOptions(), logs, stand_in_host(tmp_path_factory.mktemp(host), host)
        )
        assert not [check for check in report.checks if check.status == "fail"]
        ran = [check.name for check in report.checks if check.name in PROBES and check.status == "pass"]
        return {name: json.loads((logs / f"smoke-{name}.log").read_text().splitlines()[0]) for name in ran}

    assert smoke("mi355x") == {
        "none": [[], []],
        "one": [[144], []],
        "one-again": [[144], []],
        "all": [[144, 152, 168], []],
    }
    assert sorted(len(launch.gpus) for launch in launches) == [0, 1, 3]

    assert smoke("cpu") == {"none": [[], []]}
    assert len(launches) == 1
