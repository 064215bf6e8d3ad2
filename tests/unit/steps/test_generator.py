"""The choice of kernels, on Flash Attention's own source and the shipped recipe."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from imgbuild.plan.kernels import generator_settings
from support import flash_attn
from support.steps import load_step

pytestmark = pytest.mark.slow  # it downloads the source

prepare = load_step("generator").prepare


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return flash_attn.download(tmp_path_factory.mktemp("flash-attn"))


@pytest.fixture
def source(release, tmp_path):
    for part in (flash_attn.GENERATOR.parent, "csrc/flash_attn_ck"):
        shutil.copytree(release / part, tmp_path / part)
    return tmp_path


def generate(source, kernels="all"):
    """The sources by name, and what the build would record."""
    prepare(generator_settings("flash-attn", flash_attn.recipe(kernels)), source, record := source / "record.json")
    return flash_attn.generate(source, source / "build"), json.loads(record.read_text())


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.mark.parametrize(
    "kernels", ["all", "grpo", {"features": ["alibi"]}, {"types": ["fp16"], "features": ["dropout"]}]
)
def test_the_generator_writes_as_many_sources_as_plan_says_and_they_are_unchanged(source, kernels):
    whole = flash_attn.generate(source, source / "whole")
    written, record = generate(source, kernels)
    component = flash_attn.recipe(kernels)
    assert len(whole) == component.build.generator.census.total
    assert len(written) == record["sources"] == component.build.generator.sources(component.chosen_kernels)
    assert all(text == whole[name] for name, text in written.items() if not name.endswith("_api"))
    assert (len(record["unreachable"]), record["kept"]) == (3, {})


def test_the_dispatchers_call_just_the_kernels_that_were_written(source):
    """Or the library would not load. Each source of these three kinds specialises a function for one list of traits."""
    written, _ = generate(source, "grpo")
    for kind, traits in {"fwd": "fwd", "bwd": "bwd_dq_dk_dv", "fwd_appendkv": "fwd_appendkv"}.items():
        called = set(re.findall(rf"fmha_{traits}_traits_<.*>;", written[f"fmha_{kind}_api"]))
        assert len(called) == sum(bool(re.match(rf"fmha_{kind}_d\d", name)) for name in written)
    assert not re.search("ALIBI|Fp16|<32,", "".join(text for name, text in written.items() if name.endswith("_api")))


@pytest.mark.parametrize(
    ("file", "old", "new", "kept", "sources"),
    [
        ("mha_fwd.cpp", "bool has_lse = true;", "bool has_lse = q.requires_grad();", "fmha_fwd_d*_nlse_*", 192),
        ("mha_fwd.cpp", "has_lse,\n                alibi", "false,\n                alibi", "fmha_fwd_d*_nlse_*", 192),
        ("mha_fwd_kvcache.cpp", "false, // has_logits", "capped, // has_logits", "fmha_fwd_*_logits_*", 288),
        ("mha_varlen_fwd.cpp", "/*softcap*/", "softcap", "fmha_fwd_*_logits_*", 288),
        ("mha_fwd.cpp", '"fp16" : "bf16"', 'is_half ? "fp16" : is_small ? "fp8" : "bf16"', "fmha_*_fp8_*", 3),
    ],
)
def test_kernels_are_built_after_all_once_the_source_may_call_them(source, file, old, new, kept, sources):
    edit(source / "csrc/flash_attn_ck" / file, old, new)
    written, record = generate(source)
    assert (list(record["kept"]), len(written) - 2196) == ([kept], sources)
    assert file in record["kept"][kept]


@pytest.mark.parametrize("stream", ["stream_config", "ck_tile::stream_config{stream}"])
def test_every_call_to_a_dispatcher_is_checked(source, stream):
    edit(source / "csrc/flash_attn_ck/mha_fwd_kvcache.cpp", "splitkv_args, stream_config", f"splitkv_args, {stream}")
    generate(source, "grpo")
    callers = "".join(path.read_text() for path in source.glob("csrc/flash_attn_ck/*.cpp"))
    calls = re.findall(r"(?m)^(.*)\bfmha_(?:fwd|bwd|fwd_appendkv|fwd_splitkv)\(\w", callers)
    assert len(calls) == 7
    assert all("kernel choice grpo (types: bf16; head_sizes: 64, 128, 256; features: none)" in call for call in calls)


def test_a_filter_of_the_builds_own_still_applies(source):
    generate(source)
    command = [sys.executable, source / flash_attn.GENERATOR, "-d", "fwd,fwd_splitkv", "-r2", "-o", source / "own"]
    subprocess.run([*command, "--filter", "*_d64_bf16_group_*,none@*_d32_fp16_batch_*"], check=True)
    names = [path.stem for path in (source / "own").glob("*_d[0-9]*")]
    kinds = {re.match(r"(\w+?)_b\d", name)[1] for name in names}
    assert kinds == {"fmha_fwd_d64_bf16_group", "fmha_fwd_splitkv_d32_fp16_batch"}
    assert not [name for name in names if "_logits_" in name]
    assert json.loads((source / "record.json").read_text())["head_sizes"] == [32, 64]


def test_a_source_without_the_generator_is_built_as_it_is_unless_kernels_are_chosen(source):
    (source / flash_attn.GENERATOR).unlink()
    prepare(generator_settings("flash-attn", flash_attn.recipe("all")), source, source / "record.json")
    assert not (source / "record.json").exists()
    with pytest.raises(SystemExit, match="kernels cannot be chosen"):
        generate(source, "grpo")


def test_a_generator_that_ignores_the_choice_fails_at_once(source, capfd):
    edit(source / flash_attn.GENERATOR.parent / "codegen/ops/fmha_fwd.py", "if kernel_filter != '':", "if False:")
    with pytest.raises(subprocess.CalledProcessError):
        generate(source, "grpo")
    assert "this generator takes no choice of kernels" in capfd.readouterr().err
