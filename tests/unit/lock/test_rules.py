"""Each rule of `check`, seen to fail and to pass on the shipped stacks, and the arguments of verl's own Dockerfile."""

import json
import re

import pytest

from imgbuild.cli.options import workspace_of
from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.files import DATA
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.rules import check_rules
from imgbuild.matrix.selection import Choice, select
from support.cli import REPOSITORY
from support.matrices import in_process, write

NIGHTLY = "https://example.invalid/nightly/torch-2.9.1+rocm7.0.2-cp312-cp312-linux_x86_64.whl"
VLLM = "vllm-needs-newer-torch"
VISION = "torchvision-0.25.0+rocm7.0.2-cp312-cp312-linux_x86_64.whl"
EXPANDABLE = {"pins": {"torch-memory-saver": "main"}, "env": {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}}
NEWER_ROCM = ["--set=rocm=7.2.4", "--waive=wheels-match-rocm"]

# A rule, the flags and the stack's keys that break it, its status then, and words of its message.
BROKEN = [
    ("gfx950-needs-rocm-7", ["--set=rocm=6.4.3"], {}, "fail", "--arch gfx942"),
    ("wheels-match-rocm", ["--set=rocm=7.1"], {}, "fail", "apex, torch, torchaudio, torchvision, triton."),
    ("wheels-match-python", ["--set=python=3.10"], {}, "fail", "rocm7.0.2"),
    ("component-archs", ["--arch=gfx908"], {}, "fail", "flash-attn cannot be built for gfx908"),
    ("validated-archs", ["--arch=gfx90a"], {}, "warn", "gfx90a is not validated"),
    ("flash-attn-ceiling", ["--set=flash-attn=v2.8.5"], {}, "fail", "up to 2.8.4, not 2.8.5"),
    ("flash-attn-ceiling", [], {"components": {"transformer-engine": {"patches": None}}}, "fail", "up to 2.8.3"),
    ("bridge-needs-newer-core", [], {"pins": {"megatron-bridge": "0.5.0"}}, "fail", "on megatron-core 0.16.0"),
    (VLLM, ["--set=vllm=v0.22.1"], {}, "fail", "vLLM 0.22.1 cannot be built on torch 2.9.1"),
    (VLLM, ["--set=vllm=v0.22.0rc1"], {}, "fail", "rocm7.0.2-torch2.10"),
    (VLLM, ["--set=vllm=43914dd"], {}, "fail", "0.22.1rc1.dev392"),
    (VLLM, [f"--set=vllm=43914dd74{'0' * 31}"], {}, "fail", "0.22.1rc1.dev392"),
    ("probe-modules", [], {"probes": {"own": {"module": "self_tst"}}}, "fail", "Did you mean 'self_test'?"),
    ("probe-modules", [], {"components": {"vllm": {"probes": {"vllm": {"module": "x"}}}}}, "fail", "matrix.yaml:1: "),
    ("required-checks", [], {"required_checks": ["grpo-traner"]}, "fail", "Did you mean 'grpo-trainer'?"),
    ("required-checks", [], {"required_checks": ["nanochat"]}, "fail", "matrix.yaml:1: nothing in the stack"),
    ("required-checks", [], {"required_checks": ["aiter"], "pins": {"aiter": None}}, "fail", "'aiter'"),
    ("removed-checks", [], {"pins": {"flash-attn": None}}, "warn", "the check 'flash-attn' is required"),
    ("removed-checks", [], {"components": {"aiter": {"probes": None}}}, "warn", "--override"),
    ("no-expandable-segments", [], EXPANDABLE, "fail", "Remove expandable_segments"),
    (
        "aiter-needs-newer-triton",
        ["--set=aiter=e4048607a"],
        {},
        "fail",
        "aiter e4048607a does not go with triton 3.5.1",
    ),
    ("aiter-needs-newer-triton", ["--set=aiter=v0.1.15-rc0"], {}, "fail", "aiter 0.1.15rc0"),
    ("aiter-needs-newer-triton", ["--set=aiter=v0.1.15"], {"env": {"AITER_USE_SYSTEM_TRITON": "1"}}, "warn", "3.6"),
    ("torchvision-matches-torch", [f"--set=torchvision={VISION}"], {}, "fail", "torchvision 0.25.0+rocm7.0.2"),
    ("peft-too-old", [], {"pip": ["peft==0.17.1"], "pins": {"transformers": "5.8.1"}}, "fail", "HybridCache"),
    ("vllm-needs-newer-xgrammar", ["--set=vllm=v0.27.0"], {"pip": ["xgrammar==0.1.32"]}, "fail", "0.1.32"),
    ("aiter-from-index", [], {"pip": ["Aiter>=0.1"]}, "fail", "wrong package"),
    ("no-arch-override", [], {"env": {"HSA_OVERRIDE_GFX_VERSION": "9.4.2"}}, "fail", "GPU fault"),
    ("no-multi-arch-env", [], {"env": {"GPU_ARCHS": "gfx942;gfx950"}}, "fail", "several GPU_ARCHS"),
    ("nightly-wheels", [f"--set=torch={NIGHTLY}"], {}, "warn", "is a nightly build"),
    ("rocm-7.2-ipc-leak", NEWER_ROCM, {}, "fail", "HSA_ENABLE_IPC_MODE_LEGACY"),
]
# Just on the right side of a rule.
ALLOWED = [
    ("gfx950-needs-rocm-7", ["--set=rocm=6.4.3", "--arch=gfx942"], {}),
    ("bridge-needs-newer-core", [], {"pins": {"megatron-bridge": "0.5.0", "megatron-core": "0.18.0"}}),
    (VLLM, ["--set=vllm=v0.21.1rc0"], {}),
    (VLLM, ["--set=vllm=v0.23.0", "--toolchain=rocm7.0.2-torch2.10"], {}),
    (VLLM, ["--set=vllm=v0.23.0", "--toolchain=rocm7.0.2-torch2.10", "--set=torch=2.10.0.dev20251101"], {}),
    ("required-checks", [], {"required_checks": ["own"], "probes": {"own": {"module": "self_test"}}}),
    ("no-multi-arch-env", [], {"env": {"GPU_ARCHS": "native"}}),
    ("rocm-7.2-ipc-leak", ["--set=rocm=7.2.5"], {}),
    ("rocm-7.2-ipc-leak", NEWER_ROCM, {"env": {"HSA_ENABLE_IPC_MODE_LEGACY": "1"}}),
]


def check(*flags, expect=None, **keys):
    write(json.dumps({"schema": 1, "stacks": {"mine": {"extends": "verl", **keys}}}))
    return in_process("check", "mine", "--json", *flags, expect=expect)


@pytest.mark.parametrize("stack", ["verl", "verl-bridge"])
def test_the_shipped_stacks_break_no_rule(stack):
    assert {one["status"] for one in in_process("check", stack, "--json").json["checks"]} == {"pass"}


def test_every_rule_is_seen_to_fail():
    assert {case[0] for case in BROKEN} >= read_yaml(DATA / "rules.yaml")["rules"].keys()


@pytest.mark.parametrize(("rule", "flags", "keys", "status", "words"), BROKEN)
def test_a_broken_rule(rule, flags, keys, status, words):
    found = check(*flags, expect=int(status == "fail"), **keys).named("checks")[rule]
    assert found["status"] == status
    assert words in found["detail"]
    assert "Source: " in found["detail"]


@pytest.mark.parametrize(("rule", "flags", "keys"), ALLOWED)
def test_a_rule_that_holds(rule, flags, keys):
    assert check(*flags, **keys).named("checks")[rule]["status"] == "pass"


def test_a_version_that_only_the_lock_can_tell_is_not_a_pass():
    assert check("--set=flash-attn=main").named("checks")["flash-attn-ceiling"]["status"] == "not-run"


@pytest.mark.parametrize(
    ("stack", "locked", "status"),
    [
        ("verl", {}, "not-run"),
        ("verl", {"vllm": "0.23.1.dev4+gabcdef123"}, "fail"),
        # This base's torch is `any`, until the lock has looked inside.
        ("verl-rocm7.14", {"vllm": "0.23.0"}, "not-run"),
        ("verl-rocm7.14", {"vllm": "0.23.0", "torch": "custom.build"}, "not-run"),
        ("verl-rocm7.14", {"vllm": "0.23.0", "torch": "2.9.0a0+git7bcbafe"}, "fail"),
        ("verl-rocm7.14", {"vllm": "0.23.0", "torch": "2.10.0a0+git7bcbafe"}, "pass"),
    ],
)
def test_vllm_is_judged_by_what_the_lock_found(stack, locked, status):
    cell = select(Definitions(), Choice(stack, pins={"vllm": "abcdef123"}))
    assert {one.name: one.status for one in check_rules(cell, versions=locked)}[VLLM] == status


def test_a_known_commit_keeps_its_version_in_a_fork_without_tags():
    cell = select(Definitions(), Choice("verl", pins={"vllm": "43914dd74"}))
    assert {one.name: one.status for one in check_rules(cell, versions={"vllm": "0.1.dev9"})}[VLLM] == "fail"


def test_a_misspelt_check_is_refused_at_its_line_even_if_it_is_inherited():
    write("schema: 1\nstacks:\n  mine: {extends: team}\n  team:\n    extends: verl\n    required_checks: [matmull]\n")
    detail = in_process("check", "mine", "--json", expect=1).named("checks")["required-checks"]["detail"]
    assert detail.startswith("matrix.yaml:6: ")


def test_a_shipped_stack_that_loses_a_check_to_another_toolchain_only_warns():
    checks = in_process("check", "verl", "--toolchain=debian-forky", "--json").named("checks")
    assert "'matmul'" in checks["removed-checks"]["detail"]


def test_a_waiver_may_name_an_audit_check():
    check("--waive=path-access", waive=["cuda-wheels", "disk"], expect=0)
    assert "Did you mean 'path-access'" in check("--waive=path-acess", expect=2).stderr


def test_a_waived_rule_still_warns():
    for run in (check("--waive=aiter-from-index", pip=["aiter"]), check(pip=["aiter"], waive=["aiter-from-index"])):
        assert (run.code, run.named("checks")["aiter-from-index"]["status"]) == (0, "warn")
    assert "Did you mean 'aiter-from-index'" in check("--waive=aiter-index", expect=2).stderr


def test_a_build_checks_first():
    assert "wheels-match-python" in in_process("build", "--build-arg=PYTHON_VERSION=3.10", expect=1).stderr


def test_build_args_mean_the_options_that_the_manual_says(tmp_path):
    rows = re.findall(r"^\| (`[A-Z].*) \| `--set (.*) \|$", (REPOSITORY / "docs/commands.md").read_text(), re.M)
    pins = {
        name: pin
        for names, pins in rows
        for name, pin in zip(re.findall(r"\w+", names), re.findall(r"[\w-]+", pins), strict=True)
    }
    assert pins
    theirs = [f"--build-arg={name}=3.{number}" for number, name in enumerate(pins)]
    ours = [f"--set={pin}=3.{number}" for number, pin in enumerate(pins.values())]
    in_process("render", "-o", "theirs", *theirs, "--build-arg=GPU_ARCH=gfx950;gfx90a")
    in_process("render", "-o", "ours", *ours, "--arch=gfx90a,gfx950")
    dockerfile = (tmp_path / "theirs/Dockerfile").read_text()
    assert dockerfile == (tmp_path / "ours/Dockerfile").read_text()
    assert "prune --archs gfx90a gfx950 " in dockerfile
    assert 'GPU_ARCHS="gfx90a;gfx950"' in dockerfile


def test_max_jobs_as_a_build_arg():
    assert workspace_of({"build_args": ("MAX_JOBS=7",), "max_jobs": None}).site.max_jobs == 7
    assert workspace_of({"build_args": ("MAX_JOBS=7",), "max_jobs": 3}).site.max_jobs == 3


@pytest.mark.parametrize(("argument", "words"), [("GPU_ARCHS=gfx950", "Did you mean 'GPU_ARCH'"), ("FA_TAG", "NAME=")])
def test_a_wrong_build_arg(argument, words):
    assert words in in_process("check", "--build-arg", argument, expect=2).stderr
