"""Each stack's own files, through lock, build, audit and smoke on the real engine, against stand-in sources."""

import pytest

from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select
from support.cli import REPOSITORY, imgbuild
from support.projects import actions
from support.rehearsal import stacks
from support.rehearsal.upstream import Upstream
from support.services import docker

pytestmark = [pytest.mark.extended, pytest.mark.stacks]


@pytest.fixture
def upstream(web, tmp_path):
    return Upstream(web, tmp_path)


@pytest.fixture
def rehearse(upstream, tag):
    """Builds the stack as `tag`. Its training checks must be there, and must not claim to have run."""

    def run(stack, serve, arch, training, *flags):
        if serve:
            serve(upstream, select(Definitions(REPOSITORY / "matrix.yaml"), Choice(stack, archs=(arch,))))
        done = upstream("build", stack, "--arch", arch, "--tag", tag, *flags)
        checks = done.named("checks")
        assert [checks[name]["status"] for name in ("versions", "imports")] == ["pass", "pass"]
        assert {checks[name]["status"] for name in training} == {"not-run"}
        return done

    return run


@pytest.fixture
def inside(tag):
    """What a shell command prints in the image, for a user who is not root."""
    return lambda script: docker("run", "--rm", "--network=none", "--user=1234", tag, "sh", "-ec", script).split()


def python(expression, *modules):
    return f'python -c "import importlib.metadata as m, {", ".join(modules)}; print({expression})"'


def test_vime(rehearse, inside):
    rehearse("vime", stacks.serve_vime, "gfx950", ["grpo-trainer", "grpo-trainer-async"])
    facts = "patched.BY, kernels.BY, m.version('megatron-core'), m.version('numpy'), vime.__file__"
    found = inside(python(facts, "patched", "kernels", "vime"))
    assert found == ["vime", "vime", "0.16.0rc0", "1.26.4", "/opt/vime/vime/__init__.py"]
    assert inside("ls /opt/Megatron-LM/megatron/core/helpers_cpp*.so")
    assert not inside("find /opt/vime /opt/Megatron-LM -name .git -o -name '*.egg-info' -o -name build")
    assert inside(python("m.version('torch')", "vllm._moe_C_stable_libtorch")) == ["2.10.0+rocm7.0"]


def test_miles(rehearse, inside, tag):
    rehearse("miles", stacks.serve_miles, "gfx942", ["grpo-trainer"])
    found = inside(
        python("patched.BY, m.version('sglang'), m.version('numpy')", "patched", "megatron.bridge", "sglang")
    )
    assert found == ["miles", "0.5.16", "1.26.4"]
    assert inside("ls /sgl-workspace/sglang") == ["python"]
    assert "cargo" not in inside("echo $PATH")[0]
    binaries = imgbuild("audit", tag, "--json").json["binaries"]
    assert [binary["archs"] for binary in binaries if "flash_attn_2_cuda" in binary["path"]] == [["gfx942"]]


def test_primus(rehearse, inside):
    training = ["primus-megatron", "primus-torchtitan", "torchtune"]
    released = rehearse("primus", stacks.serve_primus, "gfx950", training)
    assert not {"primus", "primus-turbo", "aiter"} & actions(released).keys()
    assert inside("ls /workspace/Primus") == ["of-the-base"]

    moves = [f"--set={pin}=main" for pin in ("primus", "primus-turbo", "aiter")]
    moved = rehearse("primus", None, "gfx950", training, *moves)
    assert actions(moved)["toolchain"] == "reuse"
    assert inside("cat /workspace/Primus/third_party/Megatron-LM/revision") == ["pinned"]
    assert not inside("find /workspace/Primus /opt/venv -name 'of?the?base*' -o -name .git")
    assert inside(python("m.version('numpy')", "primus", "loguru", "primus_turbo._C")) == ["2.2.0"]
    assert inside(python("u.find_spec('amdsmi')", "importlib.util as u")) == ["None"]


def test_nanochat(rehearse, inside):
    rehearse("nanochat", stacks.serve_nanochat, "gfx1151", ["nanochat"])
    assert inside("ls /opt/venv/lib/python3.12/site-packages/torch/.kpack") == ["gfx1151", "gfx115x"]
    assert inside("readlink /opt/rocm")[0].endswith("/_rocm_sdk_devel")
    assert inside("python -m scripts.base_train && echo ${HSA_OVERRIDE_GFX_VERSION-unset}") == ["unset"]


def test_verl_on_rocm_7_14(rehearse, inside, tag):
    rehearse("verl-rocm7.14", stacks.serve_verl_on_primus, "gfx950", ["grpo-trainer", "grpo-trainer-sglang"])
    facts = "sglang.__file__, m.version('sglang'), m.version('transformers')"
    found = inside(python(facts, "sglang", "sgl_kernel.common_ops", "amdsmi"))
    assert found == ["/opt/sglang/python/sglang/__init__.py", "0.5.12", "5.8.1"]
    assert inside("echo $NVTE_FLASH_ATTN") == ["0"]
    launched = imgbuild("run", tag, "--gpus", "none", "--", "sh", "-c", "echo ${NVTE_FLASH_ATTN-unset}")
    assert launched.stdout.split() == ["unset"]
