"""The `verl` stack's own templates and component files, on a stand-in base and stand-in sources."""

import base64
import json
import re
import subprocess
import tarfile
from pathlib import Path
from typing import NamedTuple

import pytest

from imgbuild.engine.artefacts import local_reference
from support.rehearsal.verl import ROCM_ARCHS
from support.services import docker

pytestmark = pytest.mark.slow

SITE = "/opt/venv/lib/python3.12/site-packages"
ARCHS = ["gfx942", "gfx950"]
NO_REFERENCE = "removed-checks"  # the rehearsal has no real torch for grpo-reference, which the stack requires


class Saved(NamedTuple):
    paths: set  # of every layer, so also what a later layer deletes
    with_secrets: list


def shell(run, script):
    return docker("run", "--rm", "--network=none", run.json["image"], "bash", "-euc", script)


def secrets_in(content, web):
    logins = (web.login, web.proxy_login)
    secrets = [password.encode() for _, password in logins] + [web.url.removeprefix("http://").encode()]
    secrets += [base64.b64encode(":".join(login).encode()) for login in logins]
    return [secret for secret in secrets if secret in content]


@pytest.fixture(scope="module")
def manifest(verl_rehearsal):
    return json.loads(shell(verl_rehearsal, "cat /opt/imgbuild/manifest.json"))


@pytest.fixture(scope="module")
def saved(verl_rehearsal, verl_upstream):
    """The image and the components' artefacts as they would be pushed: layers, history and labels."""
    artefacts = verl_rehearsal.named("artefacts")
    wheels = [local_reference(name, artefacts[name]["key"]) for name in ("flash-attn", "aiter", "verl")]
    found = Saved(set(), [])

    def read(stream):
        with tarfile.open(fileobj=stream, mode="r|*") as tar:
            for member in tar:
                found.paths.add(member.name)
                if not member.isfile():
                    continue
                file = tar.extractfile(member)
                if member.name.startswith("blobs/") and not file.peek(1).startswith(b"{"):
                    read(file)
                elif secrets_in(file.read(), verl_upstream.web):
                    found.with_secrets.append(member.name)

    with subprocess.Popen(["docker", "save", verl_rehearsal.json["image"], *wheels], stdout=subprocess.PIPE) as save:
        read(save.stdout)
        save.stdout.read()
    assert f"{SITE[1:]}/flash_attn_2_cuda.so" in found.paths
    return found


def test_it_passes_the_audit_and_every_check_that_needs_no_gpu(verl_rehearsal):
    checks = verl_rehearsal.named("checks")
    for name in ("gpu-code", "linking", "torch-build", "duplicates", "amdsmi-fit", "versions", "imports"):
        assert checks[name]["status"] == "pass", checks[name]
    assert {name for name, check in checks.items() if check["status"] not in ("pass", "not-run")} == {NO_REFERENCE}


def test_the_image_is_as_the_stack_says(manifest, verl_upstream):
    assert (manifest["python"], manifest["rocm"], manifest["archs"]) == ("3.12", "7.0.2", ARCHS)
    assert manifest["apt"]["rocm-cmake"] == "0.14.0.70002", "AMD's package wins over Ubuntu's"
    assert {"libdrm-amdgpu-amdgpu1", "libibverbs1"} <= manifest["apt"].keys()
    for name in ("flash-attn", "transformer-engine", "vllm", "aiter", "verl"):
        assert re.fullmatch(f"(?={verl_upstream.pins[name]})[0-9a-f]{{40}}", manifest["components"][name]["commit"])


def test_versions_follow_commits(manifest):
    vllm, aiter = manifest["components"]["vllm"], manifest["components"]["aiter"]
    assert vllm["version"] == f"0.20.2rc1.dev1+g{vllm['commit'][:9]}"
    assert aiter["version"] == f"0.1.12.post2.dev1+g{aiter['commit'][:9]}"


def test_the_conflicts_are_settled_and_the_rocm_wheels_stay(manifest, verl_rehearsal):
    installed = json.loads(shell(verl_rehearsal, "python -m pip list --format=json"))
    versions = {package["name"]: package["version"] for package in installed}
    assert (versions["numpy"], versions["xgrammar"]) == ("2.1.3", "0.1.32")
    assert "+rocm7.0.2" in versions["torch"]
    assert "+rocm7.0.2" in versions["triton"]
    assert not {"tilelang", "nvidia-cublas", "cmake", "uv"} & (versions.keys() | manifest["packages"].keys())


@pytest.mark.parametrize("library", ["flash_attn_2_cuda.so", "transformer_engine_torch.so", "vllm/_rocm_C.so"])
def test_each_compiled_library_has_code_for_just_these_archs(verl_rehearsal, library):
    listing = shell(verl_rehearsal, f"cp {SITE}/{library} /tmp/it && llvm-objdump --offloading /tmp/it")
    assert sorted(set(re.findall(r"gfx\w+", listing))) == ARCHS


def test_transformer_engine_is_patched_and_holds_its_locked_download(verl_rehearsal):
    engine = f"{SITE}/transformer_engine"
    assert 'max_version = PkgVersion("2.8.4")' in shell(verl_rehearsal, f"cat {engine}/pytorch/attention/*/utils.py")
    assert shell(verl_rehearsal, f"ls {engine}/lib/aotriton.images").split() == [f"amd-{arch}" for arch in ARCHS]


def test_verl_is_a_wheel_with_its_examples_beside_it(verl_rehearsal):
    script = "cd /opt/verl && ls examples/*/*.py verl/trainer/*.yaml && python -c 'import verl; print(verl.__file__)'"
    kept = ["examples/data_preprocess/gsm8k.py", "verl/trainer/runtime_env.yaml"]
    assert shell(verl_rehearsal, script).split() == [*kept, f"{SITE}/verl/__init__.py"]


def test_no_layer_holds_kernel_files_of_other_archs(saved):
    in_rocm = [path for path in saved.paths if path.startswith("opt/rocm")]
    counts = {arch: sum(arch in path for path in in_rocm) for arch in ROCM_ARCHS}
    assert counts == {arch: 3 if arch in ARCHS else 0 for arch in ROCM_ARCHS}


def test_no_layer_holds_what_only_builds_need(saved, verl_rehearsal):
    leftovers = re.compile(r"^(src|inputs|download|opt/(ccache|shims|build-tools))/|/\.git/|\.netrc|include/lzma\.h")
    assert not list(filter(leftovers.search, saved.paths))
    assert not re.findall(
        r"^(?:GPU_ARCHS|MAX_JOBS|CCACHE|CMAKE|HIP_CLANG|.*_proxy).*", shell(verl_rehearsal, "env"), re.M
    )


def test_the_image_still_compiles_a_kernel(verl_rehearsal):
    kernel = "echo '__attribute__((global)) void nothing() {}' >/tmp/k.hip"
    assert "gfx950" in shell(
        verl_rehearsal, f"{kernel} && hipcc --offload-arch=gfx950 --cuda-device-only -S /tmp/k.hip -o -"
    )


def test_credentials_and_mirrors_reach_no_layer_history_manifest_or_lock(saved, verl_upstream):
    assert saved.with_secrets == []
    assert not secrets_in((verl_upstream.folder / "project/imgbuild.lock").read_bytes(), verl_upstream.web)


def test_credentials_reach_no_log(verl_rehearsal, verl_upstream):
    logs = [path.read_text() for path in Path(verl_rehearsal.json["logs"]).rglob("*") if path.is_file()]
    assert logs
    assert "secret-of-the" not in "".join([*logs, verl_rehearsal.stdout, verl_rehearsal.stderr])


@pytest.mark.usefixtures("verl_rehearsal")
def test_moving_one_pin_rebuilds_one_component(verl_upstream):
    plan = verl_upstream("plan", "verl", "--set", "flash-attn=main")
    rebuilt = [name for name, artefact in plan.named("artefacts").items() if artefact["action"] != "reuse"]
    assert rebuilt == [
        "flash-attn",
        "python-packages",
    ]  # until the new commit is locked, its requirements are not known


@pytest.mark.usefixtures("verl_rehearsal")
def test_every_compile_goes_through_ccache(verl_upstream):
    """One component for each way to the compiler: hipcc by its absolute path, and CMake's HIP language."""
    flags = [flag for name in ("flash-attn", "vllm") for flag in ("--only", name, "--rebuild", name)]
    artefacts = verl_upstream("build", "verl", "--locked", *flags).named("artefacts")
    for name in ("flash-attn", "vllm"):
        assert artefacts[name]["ccache"]["hits"]
        assert not artefacts[name]["ccache"]["misses"]


def test_check_online_finds_every_source_and_applies_every_patch(verl_upstream):
    checks = verl_upstream("check", "verl", "--online", folder="unlocked").named("checks")
    assert {name for name, check in checks.items() if check["status"] != "pass"} == {NO_REFERENCE}
    assert {"source:apt/rocm", "source:toolchain/torch", "source:vllm", "patches:transformer-engine"} <= checks.keys()
