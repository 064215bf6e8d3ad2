"""The all-reduce check across two containers, each with a host name of its own, on real gloo."""

import json
import subprocess

import pytest

from support.cli import imgbuild
from support.services import docker, free_port

pytestmark = pytest.mark.extended

TORCHRUN = "python -m torch.distributed.run"  # the stand-in torch has no console scripts


@pytest.fixture(scope="module")
def tests_file(verl_cpu, tmp_path_factory):
    imgbuild("export", verl_cpu, "--as", "tests", "-o", file := tmp_path_factory.mktemp("tests") / "tests.pyz")
    return file


@pytest.fixture
def on_two_nodes(verl_cpu, tests_file):
    """They share a network that has only loopback."""
    holder = docker("run", "--detach", "--rm", "--network=none", "debian:forky", "sleep", "600")

    def run(command_of):
        def start(node):
            variables, command = command_of(node)
            flags = [f"--env={name}={value}" for name, value in {"GLOO_SOCKET_IFNAME": "lo", **variables}.items()]
            flags += [f"--network=container:{holder}", "--cap-add=SYS_ADMIN", f"--volume={tests_file}:/tests.pyz"]
            script = f"hostname node{node} && {command} /tests.pyz all-reduce -o -"
            return subprocess.Popen(
                ["docker", "run", "--rm", *flags, verl_cpu, "sh", "-c", script], stdout=subprocess.PIPE
            )

        nodes = [start(0), start(1)]
        first, second = (node.communicate(timeout=300)[0] for node in nodes)
        assert ([node.returncode for node in nodes], second) == ([0, 0], b"")
        return next(check for check in json.loads(first)["checks"] if check["name"] == "all-reduce")

    yield run
    docker("rm", "--force", holder)


def test_under_torchrun(on_two_nodes):
    meeting = f"--master-addr=127.0.0.1 --master-port={free_port()}"
    check = on_two_nodes(lambda node: ({}, f"{TORCHRUN} --nnodes=2 --nproc-per-node=2 --node-rank={node} {meeting}"))
    assert (check["status"], check["metrics"]["bus_gb_per_s"] > 0) == ("pass", True)
    assert check["detail"].startswith("4 ranks on 2 hosts summed 1048576 numbers over gloo, by TCP, at ")


def test_with_the_variables_of_srun_it_warns_of_tcp_where_rdma_was_asked_for(on_two_nodes):
    step = {"SLURM_STEP_NUM_TASKS": 2, "SLURM_STEP_NODELIST": "127.0.0.[1-2]", "SLURM_JOB_ID": 7, "NCCL_IB_HCA": "mlx5"}
    check = on_two_nodes(lambda node: (step | {"SLURM_PROCID": node}, "python"))
    assert (check["status"], check["metrics"]["hosts"]) == ("warn", 2)
    assert check["detail"].startswith("NCCL_IB_HCA is set, but RDMA was not used")
