import os
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from imgbuild.engine.foreground import inspect_image
from imgbuild.host.cautions import image_cautions
from imgbuild.host.launch import plan_launch
from support.cli import IMGBUILD, imgbuild
from support.hosts import RENDER_GID, stand_in_host, write


@pytest.fixture(autouse=True)
def _private_environment(tmp_path, monkeypatch):
    for name in ("WANDB_API_KEY", "WANDB_MODE", "HF_TOKEN", "HF_HUB_CACHE", "MODEL_DIR", "DATA_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("IMGBUILD_NETWORK", "none")


def variables(text):
    return dict(line.split("=", 1) for line in text.splitlines())


@contextmanager
def started(image, script):
    command = [*IMGBUILD, "run", image, "--", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process


def test_input_output_and_exit_code_pass_through(image):
    assert imgbuild("run", image, "--", "sh", "-c", "cat; exit 7", stdin="hello", expect=7).stdout == "hello"


def test_the_launch_environment_wins_over_the_images_and_the_hosts(image):
    done = imgbuild("run", image, "--", "env", env={"BAKED": "host", "HSA_OVERRIDE_GFX_VERSION": "11.0.0"})
    inside = variables(done.stdout)
    assert (inside["KEPT"], inside["ADDED"], inside["WANDB_MODE"]) == ("1", "two words", "offline")
    assert not {"BAKED", "HSA_OVERRIDE_GFX_VERSION"} & set(inside)
    assert "this host sets HSA_OVERRIDE_GFX_VERSION" in done.stderr


def test_the_printed_command_does_the_same(image, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "sesame")
    monkeypatch.setenv("BAKED", "host")
    line = imgbuild("run", image, "--print", "--", "env").stdout
    inside = variables(subprocess.check_output(["sh", "-c", line], stdin=subprocess.DEVNULL, text=True))
    assert "sesame" not in line
    assert inside["WANDB_API_KEY"] == "sesame"
    assert not {"BAKED", "WANDB_MODE"} & set(inside)


def test_folders_and_caches_outlive_the_container(image, tmp_path):
    (models := tmp_path / "my models, v2").mkdir()
    script = 'mkdir -p $TRITON_CACHE_DIR && touch "$MODEL_DIR/a" $HF_HOME/b $TRITON_CACHE_DIR/c'
    user = f"{os.getuid()}:{os.getgid()}"
    imgbuild("run", image, "--user", user, "--", "sh", "-c", script, env={"MODEL_DIR": str(models)})
    assert (models / "a").exists()
    assert (tmp_path / "hf/b").exists()
    assert imgbuild("run", image, "--", "sh", "-c", "ls $TRITON_CACHE_DIR").stdout == "c\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_command_and_no_key_is_on_a_command_line(image, monkeypatch, number):
    monkeypatch.setenv("WANDB_API_KEY", "sesame")
    with started(image, "trap 'exit 42' INT TERM; echo ready; sleep 20 & wait") as process:
        assert b"sesame" not in Path(f"/proc/{process.pid}/cmdline").read_bytes()
        process.send_signal(number)
        assert process.wait(30) == 42


def test_a_signal_ends_a_command_that_has_no_handler(engine, image):
    if not engine.has_init():
        assert "lacks docker-init" in imgbuild("run", image, "--print").stderr
        pytest.skip("the engine lacks docker-init")
    with started(image, "echo ready; exec sleep 20") as process:
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM


def test_a_missing_image_is_an_error_of_its_own():
    assert "no image" in imgbuild("run", "imgbuild-test/absent", expect=125).stderr


def test_the_engine_accepts_a_gpu_hosts_options(engine, image, tmp_path):
    root = stand_in_host(tmp_path, "mi300x")
    launch = plan_launch(image=image, environ={}, root=root, launch_env={"BAKED": None}, gpus="2,5", isolated=True)
    # /dev/null stands in for each device, and not every engine may lift memlock.
    devices = [f"/dev/null:{device}" for device in launch.devices]
    options = replace(launch.container_options(), devices=devices, ulimits={"stack": launch.ulimits["stack"]})
    with engine.containers.running(image, options) as container:
        script = "echo ${BAKED-unset} ${HIP_VISIBLE_DEVICES-unset} $(ulimit -s) $(df -h --output=size /dev/shm)"
        script += " $(ls /dev/dri)"
        seen = container.execute(["sh", "-c", script]).stdout
        groups = container.execute(["id", "-G"]).stdout.split()
    assert seen == "unset unset 65536 Size 64G renderD144 renderD168\n"
    assert str(RENDER_GID) in groups


def test_infiniband_warns_of_an_image_without_a_provider(engine, image, tmp_path):
    write(stand_in_host(tmp_path, "mi300x"), "dev/infiniband/uverbs0")
    launch = plan_launch(image=image, environ={}, root=tmp_path, infiniband=True)
    local = inspect_image(engine, "docker", image)
    [caution] = image_cautions(local, launch)
    assert "no RDMA provider" in caution

    write(tmp_path, "providers/mlx5.driver", "driver mlx5\n")
    mounted = (*local.shell[:2], f"--volume={tmp_path}/providers:/etc/libibverbs.d", *local.shell[2:])
    assert not list(image_cautions(replace(local, shell=mounted), launch))
