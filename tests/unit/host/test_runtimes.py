import os
import shlex

import pytest

from imgbuild.host.launch import plan_launch
from imgbuild.host.runtimes import Process, command_line, remote_reference
from support.cli import imgbuild
from support.hosts import RENDER_GID, stand_in_host


@pytest.fixture
def printed(tmp_path):
    def printed(runtime):
        launch = plan_launch(
            image="image",
            root=stand_in_host(tmp_path, "mi355x"),
            environ={"HOME": "/home/ada", "ROCR_VISIBLE_DEVICES": "2,5", "WANDB_API_KEY": "sesame"},
            launch_env={"GONE": None},
            shares_host=runtime == "apptainer",
        )
        line = shlex.join(command_line(runtime, launch, Process(["python", "a b"])))
        assert not [word for word in ("sesame", "--privileged", "--rocm", "--pid=host") if word in line]
        assert line.endswith(" python 'a b'")
        return line

    return printed


def test_docker(printed):
    line = printed("docker")
    assert line.startswith("env -u GONE -u ROCR_VISIBLE_DEVICES -u HIP_VISIBLE_DEVICES ")
    assert "--device /dev/kfd --device /dev/dri/renderD144 --device /dev/dri/renderD168 --shm-size 64g" in line
    for flag in (f"--group-add {RENDER_GID}", "--ulimit memlock=-1:-1", "--env HIP_VISIBLE_DEVICES", "--env GONE"):
        assert f" {flag} " in line
    assert " --env WANDB_API_KEY " in line


@pytest.mark.parametrize(("uid", "group"), [(0, RENDER_GID), (1000, "keep-groups")])
def test_podman(printed, monkeypatch, uid, group):
    monkeypatch.setattr(os, "geteuid", lambda: uid)
    line = printed("podman")
    assert f" --group-add {group} " in line
    assert " --unsetenv GONE " in line
    assert " --unsetenv HIP_VISIBLE_DEVICES " in line


def test_apptainer_keeps_the_hosts_numbers(printed):
    outside, inside = printed("apptainer").split(" image ")
    assert outside.replace(" --userns", "").startswith("apptainer exec --pid --bind /dev/kfd ")
    assert inside.startswith("env -u GONE -u ROCR_VISIBLE_DEVICES ")
    assert " HIP_VISIBLE_DEVICES=2,5 " in inside


@pytest.mark.parametrize(
    ("image", "meant"), [("a/b:1", "docker://a/b:1"), ("b.sif", "b.sif"), ("oras://a", "oras://a")]
)
def test_apptainers_names_for_images(image, meant):
    assert remote_reference("apptainer", image) == meant


@pytest.fixture
def no_engine(tmp_path):
    return {"DOCKER_HOST": f"unix://{tmp_path}/none", "HF_HOME": str(tmp_path / "hf"), "IMGBUILD_NETWORK": "host"}


def test_print_needs_no_engine(no_engine):
    done = imgbuild("run", "a/b:1", "--print", "-e", "MY_KEY=sesame", "--", "ls", "--json", env=no_engine)
    assert " --network host " in done.stdout
    assert done.stdout.endswith(" --env MY_KEY a/b:1 ls --json\n")
    assert "could not read the manifest" in done.stderr
    assert "export it" in done.stderr


@pytest.mark.parametrize(
    ("args", "message"), [(["--bogus"], "No such option"), (["--shm-size", "lots"], "not a size"), ([], "no Docker")]
)
def test_its_own_errors_exit_with_125(no_engine, args, message):
    assert message in imgbuild("run", "image", *args, env=no_engine, expect=125).stderr
