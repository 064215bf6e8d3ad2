"""Resolving Python packages with the real uv, against indexes on loopback."""

import pytest

from imgbuild.errors import FailedError, HostError
from imgbuild.sources.base import Metadata
from imgbuild.sources.closure import resolve_closure
from imgbuild.sources.python import PythonPackages
from support.packages import Index
from support.sources import access

ROCM_TORCH = {"torch": Metadata(version="2.9.1.dev1+rocm7.0.2", requires=("sympy",))}


@pytest.fixture
def closure(index):
    def resolve(*requirements, python="3.12", **more):
        request = PythonPackages(python=python, requirements=requirements, **more)
        return resolve_closure(request, access(index_url=index.url), place="mine", keep=None).packages

    return resolve


def versions(packages):
    return {name: package.version for name, package in packages.items()}


def test_it_is_for_the_images_python_not_the_hosts(index, closure):
    index.add("tool", "1.0", ["old; python_version < '3.10'", "fast"])
    index.add("old")
    hashes = {abi: index.add("fast", tag=f"{abi}-{abi}-manylinux_2_28_x86_64") for abi in ("cp39", "cp313")}
    index.add("fast", tag="cp313-cp313-win_amd64")
    for python, abi, names in (("3.9", "cp39", {"tool", "fast", "old"}), ("3.13", "cp313", {"tool", "fast"})):
        packages = closure("tool", python=python)
        assert (packages.keys(), packages["fast"].sha256) == (names, (hashes[abi],))


def test_the_toolchains_torch_serves_and_the_indexs_stays_out(index, closure):
    index.add("tool", "1.0", ["torch>=2"])
    index.add("torch", "2.11.0", ["nvidia-cublas"])
    index.satisfy(["sympy", "nvidia-cublas"])
    assert closure("tool", provided=ROCM_TORCH).keys() == {"tool", "sympy"}
    index.add("picky", "1.0", ["torch==2.11.0"])
    with pytest.raises(FailedError, match="do not resolve"):
        closure("picky", provided=ROCM_TORCH)


@pytest.mark.parametrize("barred", ["triton", "nvidia-cublas-cu12", "aiter"])
def test_a_barred_package_is_refused_with_who_asked(index, closure, barred):
    index.add("tool", "1.0", [barred, "nvidia-ml-py"])
    index.satisfy([barred, "nvidia-ml-py"])
    with pytest.raises(FailedError, match=f"{barred} would come from the index, for tool"):
        closure("tool")
    assert closure("tool", leave_out=(barred,)).keys() == {"tool", "nvidia-ml-py"}


def test_the_cutoff_day_is_the_last_that_counts(index, closure):
    for version, day in (("1.0", "2026-06-15"), ("2.0", "2026-06-16"), ("3.0", "2026-06-17")):
        index.add("tool", version, day=day)
    assert versions(closure("tool", cutoff="2026-06-16")) == {"tool": "2.0"}


def test_a_private_package_comes_from_its_index_only(index, closure, web):
    private = Index(web, "private")
    ours = private.add("inhouse", "1.0", ["helper"], day=None)
    private.add("helper", "9.0")
    index.add("inhouse", "9.0")
    index.add("helper", "1.0")
    packages = closure("inhouse", indexes={"inhouse": private.url}, cutoff="2026-06-16")
    assert (versions(packages), packages["inhouse"].sha256) == ({"inhouse": "1.0", "helper": "1.0"}, (ours,))
    assert not {"/simple/inhouse/", "/private/helper/"} & set(web.requests)


def test_a_private_package_that_is_missing_is_not_sought_elsewhere(index, closure, web):
    index.add("inhouse", "9.0")
    with pytest.raises(FailedError, match="inhouse"):
        closure("inhouse", indexes={"inhouse": f"{web.url}/private"})


def test_an_override_settles_a_conflict(index, closure):
    index.add("trainer", "1.0", ["numpy<2"])
    index.add("arrays", "1.0", ["numpy>=2"])
    for version in ("1.26", "2.1"):
        index.add("numpy", version)
    with pytest.raises(FailedError, match="`overrides`"):
        closure("trainer", "arrays")
    assert closure("trainer", "arrays", overrides={"numpy": ">=2"})["numpy"].version == "2.1"


def test_no_deps_takes_a_package_without_its_requirements(index, closure):
    index.add("bridge", "1.0", ["cuda-only"])
    assert closure("bridge", no_deps=("bridge",)).keys() == {"bridge"}


def test_what_a_base_holds_stays_unless_something_needs_more(index, closure):
    index.add("tool", "1.0", ["kept", "raised>=2"])
    index.satisfy(["kept==2.0", "raised==2.0"])
    assert versions(closure("tool", in_base={"kept": "1.0", "raised": "1.0"})) == {"tool": "1.0", "raised": "2.0"}


def test_a_cutoff_does_not_hide_what_a_base_holds(index, closure):
    index.add("tool", "1.0", ["held", "private"])
    index.add("held", "1.0")
    index.add("held", "2.0", day="2026-12-01")
    assert closure("tool", in_base={"held": "2.0", "private": "1.0"}, cutoff="2026-06-16").keys() == {"tool"}


def test_an_index_that_offers_a_release_and_then_lacks_it_is_asked_again(index, web, closure):
    index.add("lib")
    web.headers = {"Cache-Control": "no-store"}
    web.faults = {"lib-1.0": [None] * 99, "/simple/lib/": [None, 404, 404]}
    assert (closure("lib").keys(), web.faults["/simple/lib/"]) == ({"lib"}, [])
    web.faults["/simple/lib/"] = [None, *[404] * 9]
    with pytest.raises(HostError, match="has just offered"):
        closure("lib")
