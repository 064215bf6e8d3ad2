"""What the shipped stacks promise, as far as it shows without an engine or a lock."""

import importlib.util
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from imgbuild.errors import UsageError
from imgbuild.lock.resolution import Resolution
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.rules import check_rules
from imgbuild.matrix.selection import Choice, every_choice, select
from imgbuild.plan.plan import make_plan
from support.cli import REPOSITORY
from support.repositories import write_files

SHIPPED = Definitions(REPOSITORY / "matrix.yaml")
HARNESS_CHECKS = {"versions", "imports", "gpu-imports"}


@cache
def plan(stack, arch, toolchain=None, **pins):
    return make_plan(Resolution(select(SHIPPED, Choice(stack, toolchain, (arch,), pins))))


def keys(plan):
    return {name: artefact.key for name, artefact in plan.parts.items()}


def shared(one, other):
    return {name for name, _ in keys(one).items() & keys(other).items()}


@pytest.mark.parametrize("stack", SHIPPED.names("stacks"))
def test_every_cell_passes_the_rules_and_has_the_checks_that_it_requires(stack):
    for choice in every_choice(SHIPPED, [stack], Choice()):
        cell = select(SHIPPED, choice)
        assert [check for check in check_rules(cell, versions={}) if check.status in ("fail", "warn")] == []
        probes = cell.probes
        assert set(cell.stack.required_checks) <= probes.keys() | HARNESS_CHECKS
        assert all(importlib.util.find_spec(f"probes.{probe.module}") for probe in probes.values())


def test_vime_shares_with_verl_what_toolchain_and_pin_allow():
    verl = plan("verl", "gfx950")
    on_verls = plan("vime", "gfx950", "rocm7.0.2", vllm=verl.resolution.cell.pins["vllm"])
    assert shared(verl, on_verls) == {"toolchain", "build-tools", "runtime", "amdsmi", "flash-attn", "vllm"}
    assert not shared(verl, plan("vime", "gfx950"))


def test_megatron_is_rebuilt_when_the_checkout_that_holds_its_patches_moves():
    before, after = plan("vime", "gfx950"), plan("vime", "gfx950", vime="main")
    assert keys(before).keys() - shared(before, after) == {"vime", "megatron-lm"}


def test_primus_builds_only_a_pin_that_is_moved():
    released = plan("primus", "gfx950")
    assert list(released.parts) == ["toolchain", "build-tools", "python-packages"]
    assert "@sha256:" in released.base
    for pin in ("primus", "primus-turbo", "aiter"):
        moved = plan("primus", "gfx950", **{pin: "main"})
        assert moved.parts.keys() - shared(released, moved) - {"python-packages"} == {pin}


def test_a_bases_own_copy_gets_none_of_our_builds_settings():
    cell = plan("primus", "gfx950").resolution.cell
    assert cell.gathered("env") == {}
    assert cell.held["primus-turbo"].requires == ()
    assert "transformer-engine" in cell.gathered("probes")


def test_miles_has_a_base_and_a_flash_attention_for_each_arch():
    older, newer = plan("miles", "gfx942"), plan("miles", "gfx950")
    assert ("mi30x" in older.base, "mi35x" in newer.base) == (True, True)
    assert 'GPU_ARCHS="gfx942"' in older.artefacts["flash-attn"].stages
    assert select(SHIPPED, Choice("miles")).archs == ("gfx950",)
    with pytest.raises(UsageError, match="the base differs"):
        select(SHIPPED, Choice("miles", archs=("gfx942", "gfx950")))


def test_device_packages_follow_the_arch_and_the_toolchain_does_not():
    laptop, server = plan("nanochat", "gfx1151"), plan("nanochat", "gfx950")
    assert keys(laptop).keys() - shared(laptop, server) == {"python-packages"}
    assert set(server.resolution.cell.stack.indexes) == {"rocm-sdk-device-gfx950", "amd-torch-device-gfx950"}
    assert "amd-torch-device-gfx115x==2.12.0+rocm10.0.0" in laptop.resolution.cell.stack.pip
    assert "HSA_OVERRIDE_GFX_VERSION" not in laptop.dockerfile()


def test_moving_rocm_moves_all_of_therocks_wheels():
    moved = plan("nanochat", "gfx950", rocm="10.2.0")
    assert "10.0.0" not in moved.dockerfile() + str(moved.image.files)
    assert list(moved.resolution.cell.built) == ["nanochat"]


@pytest.mark.parametrize(
    ("definition", "problem"),
    [
        ("components: {nanochat: {tree: /opt}}", "needs one of its own"),
        ("components: {nanochat: {tree: /opt/..}}", "needs one of its own|absolute path"),
        ("components: {nanochat: {git: null}}", "a tree needs a source"),
        ("toolchains: {therock10.0: {extends: therock10.0, index: null}}", "need an `index`"),
        ("toolchains: {therock10.0: {extends: therock10.0, device_packages: {gfx9*: numpy}}}", "expected a list"),
    ],
)
def test_a_wrong_tree_or_device_package_is_refused(tmp_path, definition, problem):
    (tmp_path / "matrix.yaml").write_text(f"schema: 1\n{definition}")
    with pytest.raises(UsageError, match=problem):
        select(Definitions(tmp_path / "matrix.yaml"), Choice("nanochat"))


def changed(tmp_path, stack, change):
    (tmp_path / "matrix.yaml").write_text(f"schema: 1\nstacks: {{mine: {{extends: {stack}, {change}}}}}")
    return select(Definitions(tmp_path / "matrix.yaml"), Choice("mine"))


@pytest.mark.parametrize("stack", ["verl", "verl-bridge", "verl-rocm7.14"])
def test_verl_has_what_its_default_trainer_imports_and_a_check_of_its_megatron_path(stack, tmp_path):
    resolution = plan(stack, "gfx950").resolution
    assert "transferqueue>=0.1.8" in resolution.metadata("verl").requires
    assert "grpo-trainer-megatron" in resolution.cell.probes.keys() - resolution.cell.stack.required_checks
    without = make_plan(Resolution(changed(tmp_path, stack, "pins: {megatron-core: null}")))
    assert "grpo-trainer-megatron" not in without.image.files["image/record/manifest.json"]


@pytest.mark.parametrize("source", ["wheel: 'https://example.invalid/verl-0.9.0-py3-none-any.whl'", "git: null"])
def test_verl_can_still_come_as_a_ready_wheel(source, tmp_path):
    cell = changed(tmp_path, "verl", f"pins: {{verl: 0.9.0}}, components: {{verl: {{{source}}}}}")
    assert not cell.components["verl"].patches
    assert "keep.py" not in make_plan(Resolution(cell)).dockerfile()


@pytest.mark.parametrize(
    ("parent", "toolchains", "named", "tag"),
    [
        ("vime", "", None, "gfx950"),
        ("vime", "", "rocm7.0.2-torch2.10", "gfx950-rocm7.0.2-torch2.10"),
        ("vime", "", "rocm7.0.2", "gfx950"),
        ("vime", "toolchains: [rocm7.0.2-torch2.10]", "rocm7.0.2-torch2.10", "gfx950"),
        ("verl", "", "rocm7.0.2", "gfx942-gfx950"),
        ("primus", "", "primus26.7", "gfx942-gfx950-primus26.7"),
    ],
)
def test_default_tags_are_those_of_the_first_release(tmp_path, parent, toolchains, named, tag):
    changed(tmp_path, parent, toolchains)
    for stack in ["mine"] if toolchains else ["mine", parent]:
        cell = select(Definitions(tmp_path / "matrix.yaml"), Choice(stack, named))
        assert cell.default_tag == f"imgbuild/{stack}:{tag}"


def test_vime_is_only_on_torch_2_10():
    cells = [select(SHIPPED, choice) for choice in (Choice("vime"), *every_choice(SHIPPED, ["vime"], Choice()))]
    assert {cell.pins["torch"] for cell in cells} == {"2.10.0"}


@pytest.mark.parametrize(
    ("pin", "from_git"),
    [("0.15.1", False), ("v0.15.1", False), (">=0.13", False), ("any", False), ("main", True), ("1234567", True)],
)
def test_mbridge_comes_from_the_index_for_a_version_and_from_git_otherwise(pin, from_git):
    assert ("mbridge" in plan("verl", "gfx950", mbridge=pin).artefacts) == from_git


def test_every_training_stack_has_a_cutoff_and_miles_limits_numpy_without_an_override():
    cells = {name: select(SHIPPED, Choice(name)) for name in SHIPPED.names("stacks")}
    assert [name for name, cell in cells.items() if cell.toolchain.rocm_torch and not cell.stack.cutoff] == []
    assert "numpy<2" in cells["miles"].stack.pip
    assert "numpy" not in cells["miles"].gathered("overrides")


@pytest.mark.parametrize("stack", ["verl", "nanochat"])
def test_a_toolchain_of_our_own_making_has_the_rdma_libraries(stack):
    assert {"libibverbs1", "ibverbs-providers", "librdmacm1"} <= set(select(SHIPPED, Choice(stack)).toolchain.apt)


@pytest.mark.parametrize("has_vllm", [False, True])
def test_on_primus_amdsmi_can_be_imported_only_beside_vllm(tmp_path, has_vllm):
    """The toolchain's script, on a stand-in for the SDK's folder. vLLM is installed afterwards, as in an image."""
    write_files(tmp_path, {"_rocm_sdk_core/__init__.py": "", "_rocm_sdk_core/share/amd_smi/amdsmi/__init__.py": ""})
    env = {"PYTHONPATH": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    subprocess.run(["bash", "-euc", select(SHIPPED, Choice("primus")).toolchain.script], env=env, check=True)
    write_files(tmp_path, {"vllm/__init__.py": ""} if has_vllm else {})
    program = f"import site; site.addsitedir({str(tmp_path)!r}); import amdsmi"
    found = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert (found.returncode == 0) == has_vllm


def test_pruning_keeps_the_model_that_miopen_falls_back_to(tmp_path):
    kept = ["gfx908.tn.model", "gfx908_metadata.tn.model", "gfx950100.kdb"]
    write_files(tmp_path, dict.fromkeys([*kept, "gfx90878.kdb"], ""))
    prune = [sys.executable, REPOSITORY / "dockerfiles/steps/prune.py", "--archs", "gfx950", "--folders", tmp_path]
    subprocess.run(prune, check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == kept


def test_pruning_keeps_the_files_of_the_archs_family(tmp_path):
    kept = ["gfx1201.dat", "gfx120X-all.kpack", "gfx120x.aks2", "gfx12xx.co"]
    write_files(tmp_path, dict.fromkeys([*kept, "gfx110x.aks2", "gfx11xx.co", "gfx1200.dat", "gfx90axnack.co"], ""))
    prune = [sys.executable, REPOSITORY / "dockerfiles/steps/prune.py", "--archs", "gfx1201", "--folders", tmp_path]
    subprocess.run(prune, check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == kept


def test_stand_ins_enter_no_image_but_verl_cpus():
    def stand_ins(choice):
        made = make_plan(Resolution(select(SHIPPED, choice)))
        files = (getattr(file, "path", file) for file in made.context().values())
        return {file.name for file in files if isinstance(file, Path) and "stand-ins" in file.parts}

    choices = every_choice(SHIPPED, SHIPPED.names("stacks"), Choice())
    assert {choice.stack: found for choice in choices if (found := stand_ins(choice))} == {
        "verl-cpu": {"rocm-torch", "cpu-trainer"}
    }
