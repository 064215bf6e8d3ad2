"""The probes' flags and the stacks' edits, against the published releases nearest to the pinned commits."""

import ast
import io
import json
import re
import subprocess
import sys
import tarfile
from functools import cache
from itertools import product
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace
from unittest.mock import Mock
from urllib.parse import urljoin

import pytest
import requests
from uv import find_uv_bin

from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select
from imgbuild.network.site import Site
from imgbuild.sources.uv import index_url
from probes import megatron_grpo, primus_pretrain, torchtune_lora
from support.cli import REPOSITORY

pytestmark = pytest.mark.extended

# Lets a parser be imported without the __init__.py files above it, which would load torch and much else.
BARE = """
import json, sys, types
def bare(*names):
    for name in names:
        sys.modules[name] = module = types.ModuleType(name)
        module.__path__ = [name.replace(".", "/")]
"""
TORCHTITAN = """
bare("torchtitan", "torchtitan.config")
from torchtitan.config.manager import ConfigManager
config = ConfigManager().parse_args(sys.argv[1:])
print(json.dumps([config.training.steps, config.metrics.log_freq]))
"""
TORCHTUNE = """
from unittest.mock import Mock
bare("torchtune", "torchtune.config", "torchtune.utils")
sys.modules["torchtune.utils._logging"] = Mock()
from omegaconf import OmegaConf
from torchtune.config import _parse
given = _parse.TuneRecipeArgumentParser().parse_known_args(sys.argv[1:])
print(json.dumps(OmegaConf.to_container(_parse._merge_yaml_and_cli_args(*given), resolve=True)))
"""
MEGATRON = """
import argparse, torch._inductor.runtime.triton_compat
from unittest.mock import MagicMock
# It imports triton, for kernels that its parser does not use. torch has already looked for it.
sys.modules["triton"] = sys.modules["triton.language"] = MagicMock(__version__="3.6.0")
bare("megatron.training")
sys.modules["megatron.training.utils"] = MagicMock()
# Python 3.14 no longer takes the `type` that it gives to a switch.
switch = argparse.BooleanOptionalAction
argparse.BooleanOptionalAction = lambda type=None, **settings: switch(**settings)
from megatron.training.arguments import add_megatron_arguments
known, unknown = add_megatron_arguments(argparse.ArgumentParser(allow_abbrev=False)).parse_known_args(sys.argv[1:])
print(json.dumps([known.attention_backend.name, known.gradient_accumulation_fusion, unknown]))
"""


def install(folder, package, *helpers):
    uv = [find_uv_bin(), "pip", "install", "-q", "-p", sys.executable, "--target", folder]
    subprocess.run([*uv, "--no-deps", "--python-version=3.12", package], check=True)
    if helpers:
        subprocess.run([*uv, *helpers], check=True)
    return folder


def parse(folder, program, arguments):
    done = subprocess.run(
        [sys.executable, "-c", BARE + program, *arguments], cwd=folder, capture_output=True, text=True
    )
    return done.stderr if done.returncode else json.loads(done.stdout.splitlines()[-1])


def assert_edits_fit(stack, component, read):
    edits = select(Definitions(REPOSITORY / "matrix.yaml"), Choice(stack)).components[component].patches
    assert edits
    for patch in edits:
        text = read(patch.edit)
        assert text.count(patch.find) == patch.count, patch.edit
        if patch.edit.endswith(".py"):
            ast.parse(text.replace(patch.find, patch.replace))


def function_of(source, name):
    """Code that defines that function of the source, and calls it."""
    [function] = [node for node in ast.walk(ast.parse(source)) if getattr(node, "name", "") == name]
    function.decorator_list = []
    return f"{ast.unparse(function)}\n{name}()"


@cache
def published(name, version):
    """Gives a function that reads a file of that release's sdist."""
    page, stem = f"{index_url(Site()).rstrip('/')}/{name}/", f"{name.replace('-', '_')}-{version}"
    link = re.search(rf'href="([^"]*{re.escape(stem)}\.tar\.gz)', requests.get(page, timeout=60).text)[1]
    content = requests.get(urljoin(page, link), timeout=300).content

    def read(path):
        with tarfile.open(fileobj=io.BytesIO(content)) as sdist:
            return sdist.extractfile(f"{stem}/{path}").read().decode()

    return read


def test_torchtitan_takes_its_flags(tmp_path):
    install(tmp_path, "torchtitan==0.2.0", "tyro")
    flags = primus_pretrain.JOBS["torchtitan"].flags
    its_own = re.sub(r"--(model.n_layers|training.mock_data) \S+", "", flags)  # these two are Primus's
    assert parse(tmp_path, TORCHTITAN, its_own.split()) == [primus_pretrain.STEPS, 1]
    assert "Unrecognized" in parse(tmp_path, TORCHTITAN, ["--training.step-count", "3"])


def test_torchtune_takes_its_overrides(tmp_path):
    install(tmp_path, "torchtune==0.6.1", "omegaconf")
    recipe = ["--config", f"recipes/configs/{torchtune_lora.CONFIG}.yaml"]
    overrides = torchtune_lora.overrides(Path("/model"), Path("/job"))
    before, after = parse(tmp_path, TORCHTUNE, recipe), parse(tmp_path, TORCHTUNE, recipe + overrides)
    assert after["metric_logger"] == {"_component_": "torchtune.training.metric_logging.StdoutLogger"}
    assert after["checkpointer"]["output_dir"] == "/job/output"
    # It accepts any key, so a misspelt one shows only as a new key.
    sections = [name for name, value in after.items() if isinstance(value, dict)]
    new = {f"{name}.{key}" for name in sections for key in after[name].keys() - before[name].keys()}
    assert new | (after.keys() - before.keys()) == {"dataset.source", "dataset.data_files"}


def test_megatron_takes_its_flags(engine, tmp_path, starter_image):
    """In the starter image, because this parser needs torch."""
    install(tmp_path, "megatron-core==0.18.0")
    of_primus = primus_pretrain.JOBS["megatron"].flags.replace("_", "-")
    flags = f"{megatron_grpo.MODEL_FLAGS} {megatron_grpo.OPTIMIZER_FLAGS} {of_primus} --misspelt".split()
    with engine.containers.running(starter_image) as container:
        container.copy_in({"/tmp/site": tmp_path})
        done = container.execute(["python", "-c", BARE + MEGATRON, *flags], workdir="/tmp/site")
    assert done.exit_code == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == ["flash", False, ["--misspelt"]]


@pytest.mark.parametrize(
    ("stack", "version"), [("verl-rocm7.14", "0.5.12"), ("verl-vllm0.32", "0.5.12"), ("miles", "0.5.16")]
)
def test_sglang_has_the_options_and_the_text_to_edit(tmp_path, stack, version):
    """Its parser needs most of its dependencies, so the options are read from the class that it makes them of."""
    install(tmp_path, f"sglang=={version}")
    module = ast.parse((tmp_path / "sglang/srt/server_args.py").read_text())
    [options] = [node for node in module.body if getattr(node, "name", "") == "ServerArgs"]
    fields = {node.target.id.replace("_", "-") for node in options.body if isinstance(node, ast.AnnAssign)}
    passed = re.findall(r"--sglang-(\S+)", megatron_grpo.JOBS["miles"].flags)
    assert passed
    assert {*passed, "enable-memory-saver", "attention-backend"} <= fields
    assert_edits_fit(stack, "sglang", lambda path: (tmp_path / path.removeprefix("python/")).read_text())


@pytest.mark.parametrize(
    ("stack", "version"), [("verl", "0.8.0"), ("verl-rocm7.14", "0.9.0"), ("verl-vllm0.32", "0.9.1")]
)
def test_verl_has_the_text_to_edit(tmp_path, stack, version):
    """Its edits are optional, so a build would not fail if they missed."""
    install(tmp_path, f"verl=={version}")
    assert_edits_fit(stack, "verl", lambda path: (tmp_path / path).read_text())


@pytest.mark.parametrize("mask", [None, "0,1,2,3"])
def test_ray_and_vllm_accept_the_masks_that_verls_servers_leave(tmp_path_factory, mask):
    """Their own checks, taken out of their modules, after the line of each server as it was and as it is edited."""
    ray = install(tmp_path_factory.mktemp("ray"), "ray==2.55.1") / "ray/_private/accelerators/amd_gpu.py"
    checks = [
        function_of(ray.read_text(), "get_visible_accelerator_ids_env_var"),
        function_of(published("vllm", "0.22.1")("vllm/platforms/rocm.py"), "_sync_hip_cuda_env_vars"),
    ]
    names = {f"{kind}_VISIBLE_DEVICES_ENV_VAR": f"{kind}_VISIBLE_DEVICES" for kind in ("HIP", "CUDA")}
    names |= {"visible_devices_keyword": "CUDA_VISIBLE_DEVICES", "cuda_visible_devices": "2", "logger": Mock()}
    names["get_visible_devices_keyword"] = lambda: "CUDA_VISIBLE_DEVICES"

    def masks_after(lines, check):
        environ = {"HIP_VISIBLE_DEVICES": mask} if mask else {}
        exec(f"{dedent(lines)}\n{check}", names | {"os": SimpleNamespace(environ=environ)})
        return set(environ.values())

    for patch, check in product(select(Definitions(), Choice("verl")).components["verl"].patches, checks):
        assert masks_after(patch.replace, check) == {"2"}
        if mask:
            with pytest.raises(ValueError, match="Inconsistent"):
                masks_after(patch.find, check)


@pytest.mark.parametrize(
    ("stack", "name", "version"),
    [
        ("verl-rocm7.14", "vllm", "0.22.1"),
        ("verl-vllm0.32", "vllm", "0.32.0"),
        ("verl-vllm0.32", "megatron-bridge", "0.5.1"),
    ],
)
def test_an_sdist_has_the_text_to_edit(stack, name, version):
    assert_edits_fit(stack, name, published(name, version))
