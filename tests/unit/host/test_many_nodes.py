"""Jobs of several tasks, RDMA cards and rootless runtimes, on stand-in hosts."""

import resource
import socket
from types import SimpleNamespace

import pytest

from imgbuild.engine.foreground import abilities_of
from imgbuild.errors import HostError, UsageError
from imgbuild.host.job import task_of
from imgbuild.host.launch import plan_launch
from imgbuild.host.rdma import check_cards, check_providers, find_cards
from imgbuild.host.runtimes import Process, command_line
from support.hosts import stand_in_host
from support.repositories import write_files

STEP = {"SLURM_STEP_NUM_TASKS": "16", "SLURM_PROCID": "9", "SLURM_LOCALID": "1", "SLURM_JOB_ID": "123"}


@pytest.fixture
def plan(tmp_path):
    root = stand_in_host(tmp_path, "mi355x")
    return lambda environ=None, **more: plan_launch(
        image="x", environ={"HOME": str(tmp_path), **(environ or {})}, root=root, **more
    )


@pytest.mark.parametrize(
    ("nodes", "first"),
    [("gpu7", "gpu7"), ("gpu[007-009,012],login", "gpu007"), ("r[1-2]n[3,5]-ib", "r1n3-ib"), ("a,b[1-2]", "a")],
)
def test_the_tasks_of_srun_meet_at_the_first_node(nodes, first):
    variables = task_of(STEP | {"SLURM_STEP_NODELIST": nodes}).variables
    assert variables == {
        "RANK": "9",
        "WORLD_SIZE": "16",
        "LOCAL_RANK": "1",
        "MASTER_ADDR": first,
        "MASTER_PORT": "21230",
    }


def test_a_batch_script_is_no_task_and_torchrun_wins_over_srun():
    assert task_of({"SLURM_PROCID": "0", "SLURM_NTASKS": "16"}) is None
    assert task_of(STEP | {"RANK": "70", "WORLD_SIZE": "128", "MASTER_ADDR": "a"}).rank == 70
    with pytest.raises(UsageError, match="MASTER_ADDR is not set"):
        task_of({"RANK": "1", "WORLD_SIZE": "2"})


def test_the_jobs_settings_win_over_the_images_and_lose_to_flags(plan):
    job = {"NCCL_DEBUG": "INFO", "RCCL_X": "1", "GLOO_SOCKET_IFNAME": "eth1", "RANK": "3", "SLURM_JWT": "a login"}
    launch = plan(job, launch_env={"NCCL_DEBUG": "WARN", "RCCL_X": None}, user_env={"RANK": "4"})
    assert {name: launch.env.get(name) for name in job} == job | {"RANK": "4", "SLURM_JWT": None}
    assert not job.keys() & plan(job, isolated=True).env.keys()


def test_rccls_files_are_mounted(plan, tmp_path, monkeypatch):
    write_files(tmp_path, {"etc/rccl.conf": "", ".rccl.conf": "", "topology.xml": ""})
    monkeypatch.chdir(tmp_path)
    launch = plan({"NCCL_TOPO_FILE": "topology.xml"})
    files = [launch.env["NCCL_CONF_FILE"], launch.env["NCCL_TOPO_FILE"]]
    assert files == [f"{tmp_path}/.rccl.conf", f"{tmp_path}/topology.xml"]
    assert [mount.target for mount in launch.mounts if mount.read_only] == ["/etc/rccl.conf", *files]


def test_hosts_that_share_a_home_share_no_jit_cache(plan, monkeypatch):
    def cache_on(host):
        monkeypatch.setattr(socket, "gethostname", lambda: host)
        return next(mount.source for mount in plan().mounts if "MIOPEN_USER_DB_PATH" in mount.env)

    assert cache_on("a") == cache_on("a") != cache_on("b")


def test_a_job_of_several_hosts_needs_the_hosts_network_and_its_processes(plan):
    job = {"MASTER_ADDR": "gpu1", "RANK": "1", "WORLD_SIZE": "2"}
    assert "Add --network host" in plan(job).warnings[0]
    assert plan(job, network="host").warnings == plan(job, shares_host=True).warnings == ()
    assert "--pid" not in command_line("apptainer", plan(job, shares_host=True), Process())


def test_a_rootless_runtime_is_asked_for_no_more_than_the_caller_has(plan, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (0, 8 << 20 if kind == resource.RLIMIT_MEMLOCK else -1))
    launch = plan(rootless=True)
    assert (launch.ulimits, launch.groups) == ({"memlock": 8 << 20, "stack": 64 << 20}, ())


def test_an_old_podman_unsets_without_its_flag_and_an_older_one_is_refused(plan, tmp_path, monkeypatch):
    def abilities(version):
        write_files(tmp_path, {"podman": f"#!/bin/sh\necho podman version {version}\n"})
        (tmp_path / "podman").chmod(0o755)
        return abilities_of(None, "podman")

    monkeypatch.setenv("PATH", str(tmp_path))
    assert (abilities("3.4.4").can_unset, abilities("4.3.1").can_unset) == (False, True)
    with pytest.raises(HostError, match=r"Podman 3\.0 is too old"):
        abilities("3.0.1")
    words = " ".join(command_line("podman", plan(), Process(["train"], can_unset=False)))
    assert ("--unsetenv" in words, " x env -u ROCR_VISIBLE_DEVICES" in words) == (False, True)


def cards(root, **drivers):
    for device, (driver, state) in drivers.items():
        port = {"state": state, "link_layer": "Ethernet", "rate": "400 Gb/sec (4X NDR)"}
        write_files(
            root / "sys/class/infiniband" / device, {f"ports/1/{name}": f"{text}\n" for name, text in port.items()}
        )
        if driver:
            (root / driver).mkdir(exist_ok=True)
            (link := root / "sys/class/infiniband" / device / "device/driver").parent.mkdir()
            link.symlink_to(root / driver)
    return find_cards(root)


def test_doctor_names_the_cards_by_their_provider_whatever_udev_calls_them(tmp_path):
    assert check_cards(cards(tmp_path), tmp_path).status == "not-run"
    found = cards(tmp_path, rdma0=("bnxt_en", "4: ACTIVE"), rdma1=("bnxt_en", "4: ACTIVE"), rxe0=(None, "1: DOWN"))
    assert "ib_uverbs" in check_cards(found, tmp_path).detail
    (tmp_path / "dev/infiniband").mkdir(parents=True)
    assert check_cards(found, tmp_path).detail == "2 x bnxt_re (Ethernet, 400 Gb/sec (4X NDR)), 1 x rxe (down)"


@pytest.mark.parametrize(
    ("listing", "status"),
    [("driver mlx5\n", "warn"), ("", "warn"), ("driver ionic\n", "pass"), ("driver /opt/lib/libionic\n", "pass")],
)
def test_an_image_needs_the_provider_of_the_cards_that_are_up(listing, status, tmp_path):
    found = cards(tmp_path, ionic_0=("ionic", "4: ACTIVE"), other=("ice", "1: DOWN"))
    check = check_providers(SimpleNamespace(ask=lambda _: listing), found)
    assert (check.status, "ionic" in check.detail, "irdma" in check.detail) == (status, True, False)
