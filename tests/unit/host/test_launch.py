import pytest

from imgbuild.errors import HostError, UsageError
from imgbuild.host.launch import plan_launch
from imgbuild.host.mounts import parse_volume
from support.hosts import RENDER_GID, VIDEO_GID, stand_in_host, write


@pytest.fixture
def plan(tmp_path):
    def plan(host="mi300x", environ=None, **options):
        root = stand_in_host(tmp_path / host, host)
        return plan_launch(image="team/image:1", environ={"HOME": "/home/ada"} | (environ or {}), root=root, **options)

    return plan


@pytest.mark.parametrize(("host", "count"), [("mi300x", 8), ("mi355x", 8), ("strix-halo", 1)])
def test_every_gpu_is_passed_by_default(plan, host, count):
    options = plan(host).container_options()
    assert options.devices[:2] == ("/dev/kfd", "/dev/dri/renderD128")
    assert len(options.devices) == count + 1
    assert {VIDEO_GID, RENDER_GID} <= set(options.groups)
    assert (options.ulimits["memlock"], options.shm_size) == (-1, "64g")


def test_without_a_gpu_there_are_no_device_flags(plan):
    options = plan("cpu").container_options()
    assert not any([options.devices, options.groups, options.ulimits, options.security_options])


@pytest.mark.parametrize(
    ("options", "indexes", "mask"),
    [
        ({}, range(8), None),
        ({"gpus": "0,3"}, [0, 3], None),
        ({"environ": {"ROCR_VISIBLE_DEVICES": "4,6"}}, [4, 6], None),
        ({"environ": {"CUDA_VISIBLE_DEVICES": "2,3"}}, [2, 3], None),
        ({"launch_env": {"HIP_VISIBLE_DEVICES": "0"}}, range(8), None),
        ({"gpus": "3,0"}, [0, 3], "1,0"),
        ({"gpus": "3,0", "most_gpus": 1}, [3], None),
        ({"shares_host": True}, range(8), None),
        ({"shares_host": True, "environ": {"ROCR_VISIBLE_DEVICES": "0,1,2,3,4,5,6,7"}}, range(8), None),
        ({"shares_host": True, "environ": {"ROCR_VISIBLE_DEVICES": "4,6"}}, [4, 6], "4,6"),
        ({"shares_host": True, "gpus": "none"}, [], "-1"),
    ],
)
def test_a_mask_is_set_only_where_the_devices_cannot_express_the_choice(plan, options, indexes, mask):
    launch = plan(**options)
    assert launch.devices[1:] == tuple(f"/dev/dri/renderD{128 + 8 * index}" for index in indexes)
    assert launch.env.get("HIP_VISIBLE_DEVICES") == launch.mask == mask
    unset = {"ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"}
    assert set(launch.unset_env) == (unset if mask else unset | {"HIP_VISIBLE_DEVICES"})


def test_a_flawed_mask_of_the_host_is_a_warning(plan):
    launch = plan("mi250x", environ={"HIP_VISIBLE_DEVICES": "0,1,2,3"})
    assert len(launch.gpus) == 2
    assert [warning.partition("=")[0] for warning in launch.warnings] == ["HIP_VISIBLE_DEVICES"]


def test_an_isolated_launch_keeps_the_gpus_and_nothing_else_of_the_host(plan):
    environ = {"HF_TOKEN": "sesame", "WANDB_API_KEY": "sesame", "WANDB_MODE": "online", "MODEL_DIR": "/missing"}
    launch = plan(environ=environ, isolated=True, network="host")
    assert launch.devices == plan().devices
    assert (launch.network, launch.mounts, launch.env["WANDB_MODE"]) == ("none", (), "offline")
    assert "sesame" not in str(launch.container_options().variables)


def test_the_launch_environment_sets_and_unsets_and_the_user_has_the_last_word(plan):
    launch = plan("cpu", launch_env={"A": "1", "B": None, "C": None}, user_env={"C": "mine"})
    assert {"A": "1", "B": None, "C": "mine"}.items() <= launch.container_options().variables.items()
    assert launch.unset_env == ("B",)


@pytest.mark.parametrize(
    ("environ", "mode"),
    [({}, "offline"), ({"WANDB_API_KEY": ""}, "offline"), ({"WANDB_API_KEY": "k"}, None), ({"WANDB_MODE": "x"}, "x")],
)
def test_wandb_is_offline_without_a_key(plan, environ, mode):
    assert plan(environ=environ).env.get("WANDB_MODE") == mode


def test_secrets_are_kept_apart(plan):
    launch = plan(environ={"WANDB_API_KEY": "sesame"}, user_env={"MY_TOKEN": "sesame"})
    assert launch.hidden_env == {"WANDB_API_KEY": "sesame", "MY_TOKEN": "sesame"}
    assert "sesame" not in repr(launch)


@pytest.mark.parametrize("setter", ["environ", "launch_env"])
def test_an_arch_override_draws_a_warning_and_is_not_passed_on(plan, setter):
    launch = plan(**{setter: {"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}})
    assert "HSA_OVERRIDE_GFX_VERSION" in launch.warnings[0]
    assert "11.0.0" not in str(launch.container_options().variables)


def test_folders_are_mounted_once_at_their_own_path(plan, tmp_path):
    launch = plan(environ={"MODEL_DIR": str(tmp_path), "DATA_DIR": f"{tmp_path}/"})
    volumes = launch.container_options().volumes
    assert volumes[0] == "/home/ada/.cache/huggingface:/cache/huggingface"
    assert volumes[2:] == [f"{tmp_path}:{tmp_path}"]
    assert launch.env["MODEL_DIR"] == launch.env["DATA_DIR"] == str(tmp_path)


def test_a_missing_folder_is_refused(plan, tmp_path):
    with pytest.raises(UsageError, match=r"DATA_DIR: .*typo does not exist"):
        plan(environ={"DATA_DIR": str(tmp_path / "typo")})


def test_each_image_and_arch_has_its_own_jit_cache(plan):
    launches = [plan(image_id="a"), plan(image_id="b"), plan("mi355x", image_id="a"), plan(image_id="a", gpus="1")]
    first, *others, same = (launch.mounts[1].source for launch in launches)
    assert first == same
    assert first not in others


def test_aiters_two_compilers_each_have_a_folder_in_the_jit_cache(plan):
    folders = {plan().env[name] for name in ("AITER_JIT_DIR", "AITER_ROOT_DIR")}
    assert [folder.rpartition("/")[0] for folder in folders] == ["/cache/jit"] * 2


def test_infiniband_is_passed_on_request(plan, tmp_path):
    with pytest.raises(HostError, match="no /dev/infiniband"):
        plan(infiniband=True)
    write(tmp_path, "mi300x/dev/infiniband/uverbs0")
    assert "/dev/infiniband" in plan(infiniband=True).devices
    assert "/dev/infiniband" not in plan().devices


@pytest.mark.parametrize(
    ("written", "meant"), [("/usr", "/usr:/usr"), ("/usr:ro", "/usr:/usr:ro"), ("/usr:/x", "/usr:/x")]
)
def test_volumes(written, meant):
    assert str(parse_volume(written)) == meant


@pytest.mark.parametrize("written", ["", "/usr:relative", "/usr:/a:/b", "/no/such/folder:/a"])
def test_bad_volumes(written):
    with pytest.raises(UsageError, match="--volume"):
        parse_volume(written)


def test_a_key_that_the_image_only_names_comes_from_the_host(plan):
    launch = plan(environ={"TEAM_KEY": "s3cret"}, launch_secrets=["TEAM_KEY", "OTHER_KEY"], launch_env={"OLD_KEY": "k"})
    assert launch.hidden_env == {"TEAM_KEY": "s3cret", "OLD_KEY": "k"}
    assert launch.warnings == ("OTHER_KEY is not set on this host, so the container lacks it",)
