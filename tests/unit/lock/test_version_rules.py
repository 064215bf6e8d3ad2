"""Each version rule on both sides of its boundary, and what a lock tells the rules."""

import pytest

from imgbuild.matrix.version_rules import Contents, Package, check_versions, rulebook

# A rule, versions that break it, and the one change that mends them.
BOUNDARIES = """
torchvision-matches-torch         torch=2.9.1 torchvision=0.25.0                     torchvision=0.24.1
torchaudio-matches-torch          torch=2.12.0 torchaudio=2.10.0                     torchaudio=2.11.0
torchcodec-matches-torch          torch=2.9.1 torchcodec=0.10.0                      torchcodec=0.9.1
triton-matches-torch              torch=2.10.0 triton=3.5.1                          triton=3.8.0
triton-too-new-for-torch          torch=2.8.0 triton=3.5.0                           triton=3.4.0
apex-matches-torch                torch=2.9.1 apex=1.8.0                             apex=1.9.0a0
transformers-needs-newer-torch    transformers=5.20.0 torch=2.5.1                    transformers=5.19.0
aiter-needs-newer-triton          aiter@2026-05-19 triton=3.5.1                      aiter@2026-05-18
aiter-needs-newer-triton          aiter=0.1.15 triton=3.5.1                          aiter=0.1.14.post1
aiter-needs-newer-flydsl          aiter@2026-06-11 flydsl=0.1.6                      flydsl=0.1.8
flydsl-too-new-for-aiter          aiter=0.1.14.post1 flydsl=0.3.0                    flydsl=0.2.4
flash-attn-needs-cxx20            flash-attn=2.8.3.post2 torch=2.14.0                torch=2.13.0
flash-attn-too-old                flash-attn=2.7.4.post1 rocm=7.0.2                  flash-attn=2.8.1
vllm-needs-newer-torch            vllm=0.25.0 torch=2.10.0                           vllm=0.24.0
vllm-python                       vllm=0.32.0 python=3.10                            vllm=0.31.0
vllm-needs-newer-xgrammar         vllm=0.27.0 xgrammar=0.2.0                         xgrammar=0.2.1
vllm-needs-newer-transformers     vllm=0.24.0 transformers=5.3.0                     vllm=0.23.0
vllm-cannot-sleep                 vllm=0.11.0 verl=0.6.1                             vllm=0.11.1
vllm-sleep-frees-nothing          vllm=0.24.0 rocm=7.2.1                             vllm=0.25.0
memory-saver-frees-nothing        torch-memory-saver=0.0.9 rocm=7.2.4                rocm=7.0.2
fastapi-breaks-metrics            fastapi=0.137.0 prometheus-fastapi-instrumentator=8.0.0 fastapi=0.136.0
verl-matches-vllm                 verl=0.9.0 vllm=0.17.1                             verl=0.8.0
verl-matches-sglang               verl=0.7.1 sglang=0.5.10                           sglang=0.5.9
verl-matches-transformers         verl=0.7.0 transformers=5.0.0                      verl=0.7.1
verl-needs-newer-tensordict       verl=0.6.0 tensordict=0.9.1                        tensordict=0.10.0
sglang-matches-transformers       sglang=0.5.10.post1 transformers=5.4.0             transformers=5.3.0
bridge-needs-newer-core           megatron-bridge=0.5.0 megatron-core=0.17.1         megatron-core=0.18.0
core-too-new-for-bridge           megatron-bridge=0.6.0 megatron-core=0.21.0         megatron-core=0.20.1
bridge-matches-transformers       megatron-bridge=0.5.0 transformers=5.4.0           transformers=5.8.1
megatron-needs-newer-python       megatron-core=0.18.0 python=3.10                   python=3.12
core-too-new-for-verl             verl=0.8.0 megatron-core=0.17.0                    megatron-core=0.20.1
megatron-needs-numpy-1            megatron-core=0.15.0 numpy=2.1.3                   megatron-core=0.16.0
vime-needs-numpy-1                vime=0.1 numpy=2.0.0                               numpy=1.26.4
transformers-bad-release          transformers=5.6.0                                 transformers=5.6.1
kernels-too-new-for-transformers  transformers=5.12.1 kernels=0.15.1                 transformers=5.13.0
peft-too-old                      peft=0.17.1 transformers=5.0.0                     peft=0.18.0
peft-refuses-torchao              peft=0.19.0 torchao=0.15.0+gite9c7bead9            peft=0.22.0
torchao-too-new-for-torchtune     torchtune=0.6.1 torchao=0.16.0                     torchao=0.15.0
numpy-too-new-for-numba           numba=0.61.2 numpy=2.3.0                           numpy=2.2.6
click-breaks-ray                  ray=2.49.0 click=8.3.0 python=3.10                 click=8.2.1
pyarrow-too-new-for-datasets      datasets=2.14.6 pyarrow=21.0.0                     datasets=2.14.7
"""
CASES = [line.split() for line in BOUNDARIES.strip().splitlines()]


def status(rule, *words, archs=(), **facts):
    packages = {}
    for word in words:
        name, _, day = word.partition("@")
        name, _, version = name.partition("=")
        of_main = {"version": "0.1.12.post2.dev217", "commit": "a" * 40, "date": day}
        packages[name] = Package(**(of_main if day else {"version": version}), **{"is_built": True, **facts})
    return {check.name: check.status for check in check_versions(Contents(packages, archs))}.get(rule)


def test_every_rule_has_a_boundary():
    assert {case[0] for case in CASES} == rulebook().rules.keys()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_both_sides(case):
    rule, *broken, mended = case
    assert status(rule, *broken) in ("fail", "warn")
    assert status(rule, *broken, mended) == "pass"


def test_one_report_only_warns():
    assert status("flydsl-too-new-for-aiter", "aiter=0.1.14", "flydsl=0.3.0") == "warn"


def test_a_pair_that_came_with_the_base_only_warns():
    assert status("peft-too-old", "peft=0.17.1", "transformers=5.0.0", is_from_base=True) == "warn"


def test_a_fault_of_the_build_is_none_of_a_ready_made_package():
    assert status("flash-attn-needs-cxx20", "flash-attn=2.8.3", "torch=2.14.0", is_built=False) is None


def test_an_arch_can_be_part_of_a_rule():
    assert [status("flash-attn-too-old", "flash-attn=2.8.3", archs=[arch]) for arch in ("gfx1151", "gfx950")] == [
        "fail",
        "pass",
    ]


@pytest.mark.parametrize(
    ("verl", "expected"), [("0.9.0.dev0", "warn"), ("0.10.0.dev0", "fail"), ("0.8.0.dev0", "pass")]
)
def test_a_commit_at_a_boundary_may_be_on_either_side(verl, expected):
    contents = Contents({"verl": Package(verl, commit="a" * 40), "vllm": Package("0.17.1")})
    assert {check.name: check.status for check in check_versions(contents)}["verl-matches-vllm"] == expected


def test_locked_packages_are_judged_and_can_be_waived(run, project, index):
    index.add("datasets", "2.14.6", ["pyarrow"])
    index.add("pyarrow", "21.0.0")
    project.stack["pip"] = ["datasets"]
    assert "pyarrow-too-new-for-datasets" not in run("check").named("checks")
    run("lock")
    assert "datasets 2.14.6 does not go with pyarrow 21.0.0" in run("check", expect=1).stdout
    run("check", "--waive=pyarrow-too-new-for-datasets")


def test_a_commit_is_judged_by_the_day_in_the_lock(run, project, index, repository, locked):
    repository.commit({"setup.py": ""}, when="2026-05-18T23:00:00-07:00")
    index.satisfy(["einops", "flydsl==0.1.6", "ninja", "pandas", "psutil", "pybind11>=3.0.1", "setuptools-scm"])
    project.pin("aiter", "main", git=repository.url, submodules=None)
    project.toolchain = project.toolchain | {"pins": project.toolchain["pins"] | {"triton": "3.5.1"}}
    assert run("check").named("checks")["aiter-needs-newer-triton"]["status"] == "not-run"
    run("lock")
    assert locked()["aiter"]["date"] == "2026-05-19"
    assert " of 2026-05-19 does not go with triton 3.5.1" in run("check", expect=1).stdout
