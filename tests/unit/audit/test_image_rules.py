"""The rules for images, on stand-in file systems that are read as an export is."""

import hashlib
import io
import json
import re
import tarfile
from dataclasses import replace

import pytest

from imgbuild.audit import python_checks, runtime_checks
from imgbuild.audit.base import BASE_RECORD_PATH
from imgbuild.audit.gpu_code import Subject, audit_gpu_code
from imgbuild.audit.hip_runtime import check_hip_runtime
from imgbuild.audit.packages import find_distributions, find_owners
from imgbuild.audit.scan.snapshot import VERIFIED_IN_IMAGE, Snapshot
from imgbuild.audit.scan.sources import add_tar
from imgbuild.audit.scan.span import CHUNK
from imgbuild.audit.survey import Python, Survey
from imgbuild.manifest import Manifest
from support.binaries import bundle, code_object, distribution, elf, library

SITE, OS_SITE = "/opt/venv/site-packages", "/usr/lib/python3/dist-packages"
GFX942, GFX950 = library(bundle("gfx942")), library(bundle("gfx950"))


def manifest(components=None, **fields):
    parts = {name: {"pin": "x", "distribution": name, **part} for name, part in (components or {}).items()}
    stated = {"imgbuild": "0", "stack": "s", "toolchain": "t", "archs": ["gfx950"], "rocm": "7.0", "python": "3.12"}
    return Manifest.model_validate(stated | {"rocm_torch": True, "components": parts} | fields)


def survey(files=None, *, folders=None, links=None, variables=None, manifest=None):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:

        def add(path, content=b"", **fields):
            member = tarfile.TarInfo(path.lstrip("/")).replace(mode=0o755)
            for name, value in {"size": len(content), **fields}.items():
                setattr(member, name, value)
            tar.addfile(member, io.BytesIO(content))

        for path, content in (files or {}).items():
            add(path.rpartition("/")[0], type=tarfile.DIRTYPE)
            add(path, content.encode() if isinstance(content, str) else content)
        for path, mode in (folders or {}).items():
            add(path, type=tarfile.DIRTYPE, mode=mode)
        for path, target in (links or {}).items():
            add(path, type=tarfile.SYMTYPE, linkname=target)
    snapshot, path = Snapshot(), (SITE, OS_SITE)
    add_tar(snapshot, io.BytesIO(archive.getvalue()), VERIFIED_IN_IMAGE)
    python, distributions = Python(None, "python3", "3.12.3", path), find_distributions(snapshot, path)
    return Survey(snapshot, variables or {}, manifest, python, path, find_owners(snapshot), distributions)


@pytest.mark.parametrize(
    ("files", "status", "detail"),
    [
        ({}, "pass", "covers gfx950"),
        (distribution(SITE, "other", "1", {"o.so": GFX942}), "warn", "o.so (other) lacks gfx950"),
        ({"/usr/lib/x.so": GFX942, "/var/lib/dpkg/info/x:amd64.list": "/lib/x.so"}, "warn", "(deb:x) lacks"),
        ({f"{SITE}/torch/lib/libtorch_hip.so": GFX942}, "fail", "libtorch_hip.so lacks"),
        ({"/opt/rocm/lib/librccl.so.1.0": GFX942}, "fail", "librccl.so.1.0 lacks"),
        ({"/opt/rocm/lib/hipblaslt/library/T_gfx942.co": code_object("gfx942")}, "fail", "the set /opt/rocm"),
        ({"/opt/rocm/lib/librocblas.so.5": GFX950}, "warn", "none of rocBLAS's kernel files"),
        ({f"{SITE}/ours.so": GFX942}, "fail", "ours.so (ours) lacks gfx950"),
        ({f"{SITE}/ours.so": elf({})}, "fail", "ours should hold GPU code and holds none"),
    ],
)
def test_a_missing_arch_fails_only_for_what_matters(files, status, detail):
    found = survey(distribution(SITE, "ours", "1", {"ours.so": GFX950}) | files, links={"/lib": "usr/lib"})
    check = audit_gpu_code(Subject(found.snapshot.binaries, found.owners, ["gfx950"], frozenset({"ours"}))).checks[1]
    assert check.status == status
    assert detail in check.detail


@pytest.mark.parametrize(
    ("version_file", "statuses"),
    [
        ("cuda: Optional[str] = None\nhip: Optional[str] = '7.0.51831'", ["pass", "pass", "pass"]),
        ("cuda = '13.0'\nhip = None", ["fail", "fail", "fail"]),
        ("cuda = None\nhip = None", ["fail", "pass", "warn"]),
        (None, ["fail", "not-run", "not-run"]),
    ],
)
def test_torch_is_the_build_that_the_stack_says(version_file, statuses):
    files = {f"{SITE}/torch/version.py": version_file} if version_file else {}
    manifests = (manifest(), manifest(rocm_torch=False), None)
    assert [python_checks.check_torch(survey(files, manifest=each)).status for each in manifests] == statuses


@pytest.mark.parametrize(
    ("name", "status"), [("nvidia-cublas-cu12", "fail"), ("nvidia_cublas", "fail"), ("nvidia-ml-py", "pass")]
)
def test_cuda_runtime_wheels(name, status):
    assert python_checks.check_cuda_wheels(survey(distribution(SITE, name, "1"))).status == status


@pytest.mark.parametrize(
    ("stated", "installed", "status"),
    [
        ("2.14", "2.14.0a0+debian", "pass"),
        ("2.9.1", "2.9.1+rocm7.0.2", "pass"),
        (None, "1", "pass"),
        ("2.1", "2.14.0", "fail"),
        ("2.9.1+rocm7.0.2", "2.9.1", "fail"),
        ("1.0rc1", "1.0", "fail"),
        (None, None, "fail"),
    ],
)
def test_a_component_equals_the_manifest(stated, installed, status):
    files = distribution(SITE, "my-part", installed) if installed else {}
    found = survey(files, manifest=manifest({"My_Part": {"version": stated}}))
    assert python_checks.check_versions(found).status == status


def test_the_closure_python_and_rocm_equal_the_manifest():
    files = distribution(SITE, "a", "1.2.1") | {"/opt/rocm-7.1.0/.info/version": "7.1.0-20\n"}
    stated = manifest(packages={"a": "1.2"}, python="3.10")
    detail = python_checks.check_versions(survey(files, links={"/opt/rocm": "rocm-7.1.0"}, manifest=stated)).detail
    assert [line.partition(",")[0] for line in detail.splitlines()] == [
        "Python is 3.12.3",
        "ROCm is 7.1.0",
        "a is 1.2.1",
    ]


def test_a_distribution_present_twice():
    of_os = distribution(OS_SITE, "a", "1") | {"/var/lib/dpkg/info/python3-a.list": f"{OS_SITE}/a-1.dist-info"}
    surveys = (
        survey(of_os, links={f"{SITE}/a-1.dist-info": f"{OS_SITE}/a-1.dist-info"}),
        survey(of_os | distribution(SITE, "a", "2")),
        survey(of_os | distribution(SITE, "a", "2"), manifest=manifest()),
        survey(distribution(SITE, "a", "1") | distribution(SITE, "a", "2")),
    )
    assert [python_checks.check_duplicates(each).status for each in surveys] == ["pass", "warn", "fail", "fail"]


@pytest.mark.parametrize(
    ("name", "version", "status"),
    [("triton", "3.5.1+rocm7", "pass"), ("triton", "3.6.0", "warn"), ("amd-triton", "3.5.1", "warn")],
)
def test_a_replaced_triton(name, version, status):
    files = distribution(SITE, "torch", "2", requires=["triton==3.5.1+rocm7"]) | distribution(SITE, name, version)
    assert python_checks.check_duplicates(survey(files)).status == status


def test_a_package_that_needs_amdsmi():
    assert python_checks.check_amdsmi(survey(distribution(SITE, "vllm", "1"))).status == "fail"
    on_cpu = survey(distribution(SITE, "vllm", "1"), manifest=manifest(rocm_torch=False))
    assert python_checks.check_amdsmi(on_cpu).status == "not-run"


def test_compiling_at_run_time_needs_compilers():
    jit, compilers = manifest({"part": {"jit": True}}), {"/opt/rocm/bin/hipcc": "", "/usr/bin/g++": ""}
    surveys = (survey(compilers, manifest=jit), survey(distribution(SITE, "triton", "3")), survey(manifest=jit))
    assert [runtime_checks.check_compilers(each).status for each in surveys] == ["pass", "fail", "fail"]
    assert runtime_checks.check_compilers(survey(distribution(SITE, "deepspeed", "1"))).status == "warn"


def test_a_compiler_may_be_named_by_a_variable():
    files = distribution(SITE, "triton", "3") | {"/opt/conda/bin/x-gcc": ""}
    assert runtime_checks.check_compilers(survey(files, variables={"CC": "/opt/conda/bin/x-gcc -O2"})).status == "pass"


@pytest.mark.parametrize(
    ("header", "status"),
    [("/usr/include/python3.12/Python.h", "pass"), ("/elsewhere/Python.h", "pass"), ("/x/y", "fail")],
)
def test_compiling_at_run_time_needs_pythons_headers(header, status):
    found = survey(
        distribution(SITE, "triton", "3") | {"/usr/bin/gcc": "", header: ""}, variables={"CPATH": "/elsewhere"}
    )
    check = runtime_checks.check_compilers(
        replace(found, python=replace(found.python, headers=("/usr/include/python3.12",)))
    )
    assert check.status == status
    assert status == "pass" or re.fullmatch("triton compiles at run time .* install python3.12-dev", check.detail)


@pytest.mark.parametrize(
    ("name", "value", "status"),
    [
        ("HSA_OVERRIDE_GFX_VERSION", "9.4.2", "fail"),
        ("HSA_OVERRIDE_GFX_VERSION", "", "pass"),
        ("GPU_ARCHS", "gfx942;gfx950", "fail"),
        ("GPU_ARCHS", "gfx950", "pass"),
        ("PYTORCH_ROCM_ARCH", "gfx942;gfx950", "pass"),
        ("CMAKE_HIP_COMPILER_LAUNCHER", "sccache", "fail"),
        ("CMAKE_HIP_COMPILER_LAUNCHER", "ccache", "warn"),
        ("HIP_VISIBLE_DEVICES", "", "warn"),
        ("PIP_INDEX_URL", "https://me:hunter2@example.com/simple", "fail"),
        ("PIP_INDEX_URL", "https://example.com:8080/a@b", "pass"),
    ],
)
def test_variables(name, value, status):
    check = runtime_checks.check_variables(survey({"/usr/bin/ccache": ""}, variables={name: value}))
    assert check.status == status
    assert "hunter2" not in check.detail


@pytest.mark.parametrize(
    ("folder", "status"),
    [("/root/.local/bin", "fail"), ("/tools", "fail"), ("/venv", "fail"), ("/absent", "pass"), ("/loop", "pass")],
)
def test_path_works_for_any_uid(folder, status):
    links = {"/tools": "root/tools", "/venv/python3": "../root/python3", "/loop": "/loop"}
    found = survey({"/root/python3": ""}, folders={"/root": 0o700}, links=links, variables={"PATH": f"{folder}:/bin"})
    assert runtime_checks.check_path(found).status == status


def base(**record):
    return {BASE_RECORD_PATH: json.dumps(record)}


def assert_only_the_first_is_inherited(check, surveys):
    inherited, *added = map(check, surveys)
    assert (inherited.status, inherited.detail.startswith("from the base: ")) == ("warn", True)
    assert {one.status for one in added} == {"fail"}


def test_a_cuda_wheel_of_the_base():
    wheel, held = distribution(SITE, "nvidia-cuda-nvdisasm", "13"), base(packages=[["nvidia_cuda_nvdisasm", "13"]])
    surveys = (
        survey(held | wheel),
        survey(held | distribution(SITE, "nvidia-cuda-nvdisasm", "14")),
        survey(held | wheel | distribution(SITE, "nvidia-cublas", "13")),
        survey({BASE_RECORD_PATH: "damaged"} | wheel),
    )
    assert_only_the_first_is_inherited(python_checks.check_cuda_wheels, surveys)


def test_a_duplicate_of_the_base():
    twice = distribution(OS_SITE, "a", "1") | distribution(SITE, "a", "3")
    surveys = (survey(twice | base(packages=[["a", "1"], ["a", "2"]])), survey(twice | base(packages=[["a", "1"]])))
    assert_only_the_first_is_inherited(python_checks.check_duplicates, surveys)


def test_a_variable_of_the_base():
    held = base(variables={"GPU_ARCHS": hashlib.sha256(b"gfx942;gfx950").hexdigest()})
    surveys = [survey(held, variables={"GPU_ARCHS": value}) for value in ("gfx942;gfx950", "gfx90a;gfx950")]
    assert_only_the_first_is_inherited(runtime_checks.check_variables, surveys)


def test_a_closed_folder_of_the_base():
    held, closed = base(path=["/root/.cargo/bin", "/tools"], closed=["/root"]), {"/root": 0o700, "/tools": 0o700}
    paths = ("/root/.cargo/bin", "/root/.cargo/bin:/root/bin", "/tools")
    surveys = [survey(held, folders=closed, variables={"PATH": path}) for path in paths]
    assert_only_the_first_is_inherited(runtime_checks.check_path, surveys)


def test_what_a_package_of_the_base_lacks():
    files = base(packages=[["vllm", "1"]]) | distribution(SITE, "vllm", "1")
    surveys = [survey(files, manifest=manifest({"vllm": {"key": key}})) for key in (None, "built")]
    assert_only_the_first_is_inherited(python_checks.check_amdsmi, surveys)


def test_a_package_of_the_base_that_cannot_compile_fails_only_if_the_stack_uses_it():
    files = base(packages=[["triton", "3"]]) | distribution(SITE, "triton", "3")
    surveys = [survey(files, manifest=manifest(parts)) for parts in ({}, {"triton": {"jit": True}})]
    assert_only_the_first_is_inherited(runtime_checks.check_compilers, surveys)


def runtime(*names, padding=0):
    """A stand-in for libamdhip64."""
    return elf({".rodata": bytes(padding) + "".join(f"{name}\0" for name in names).encode()})


HIP, OTHER_HIP = "/opt/rocm/lib/libamdhip64.so.7.0.70002", f"{SITE}/torch/lib/libamdhip64.so"


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({HIP: runtime("gfx942", "gfx950")}, "pass"),
        ({HIP: runtime("gfx942", "gfx950:xnack-", padding=CHUNK - 10)}, "pass"),
        ({HIP: runtime("gfx942", "gfx9-4-generic", "__gfx950__")}, "fail"),
        ({HIP: runtime("gfx950")}, "fail"),
        # With no Python, nothing can say which of the two is loaded.
        ({HIP: runtime("gfx942"), OTHER_HIP: runtime("gfx942", "gfx950")}, "warn"),
        ({HIP: runtime("a loader that names no GPU")}, "not-run"),
        ({"/opt/rocm/lib/libamd_comgr.so.3": runtime("gfx942")}, "not-run"),
    ],
)
def test_the_hip_runtime_knows_each_arch(files, status):
    assert check_hip_runtime(replace(survey(files), python=None), ["gfx942", "gfx950"]).status == status
