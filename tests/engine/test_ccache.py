"""The ways in which hipcc and ccache can give a wrong binary with exit code 0, on the real compiler.

ccache is conda-forge's build of the version that the toolchains ship, unless a test says otherwise.
"""

import re
import uuid
from pathlib import Path

import pytest

from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select
from support.projects import Project, package
from support.rehearsal.base import ccache_archive
from support.repositories import write_files
from support.web import serving

pytestmark = pytest.mark.slow

SHIPPED = re.search(r"/v([\d.]+)/", select(Definitions(), Choice("verl")).toolchain.ccache)[1]
KERNEL = """
#include <hip/hip_runtime.h>
#ifdef __HIP_DEVICE_COMPILE__
#include "device_only.h"
#else
#define NAME on_host
#endif
extern "C" __attribute__((device, used)) int NAME() {{ return 0; }}
extern "C" __attribute__((global)) void kernel_{unique}() {{}}
"""
SCRIPT = """
flags='-c kernel.hip'
hipcc $flags -DNO_ARCH_CASE -o no-arch.o
HCC_AMDGPU_TARGET= HIPCC_COMPILE_FLAGS_APPEND=--offload-arch=$GPU_ARCHS ccache hipcc $flags -o in-variable.o
CCACHE_DEPEND=1 hipcc $flags -DDEPEND_CASE -MD -o depend-mode.o
HIP_CLANG_LAUNCHER=ccache hipcc $flags -DLAUNCHER_CASE --offload-compress -o launcher.o
"""
# One flag changes the code of one side. Each pair of compiles differs in nothing else.
XARCH_KERNEL = """
#include <hip/hip_runtime.h>
#ifndef NAME
#define NAME marker_unset
#endif
#ifdef __HIP_DEVICE_COMPILE__
extern "C" __attribute__((device, used)) int NAME() {{ return 0; }}
#else
extern "C" int NAME() {{ return 0; }}
#endif
extern "C" __attribute__((global)) void kernel_{unique}() {{}}
"""
XARCH_SCRIPT = """
for side in device host; do
  for value in one two; do
    hipcc -c kernel.hip -Xarch_$side -DNAME=marker_$side$value -o $side-$value.o
  done
done
echo -Xarch_device -DNAME=marker_fromfile >flags
$HIP_CLANG_PATH/clang++ -c -x hip --offload-arch=$GPU_ARCHS kernel.hip @flags -o from-file.o
hipcc -c kernel.hip -o plain.o
"""
REPORT = """
$IMGBUILD_CCACHE --version
for object in *.o; do
  echo "holds $object:" $(grep -ao 'marker_[a-z]*' $object | sort -u) \
    $($HIP_CLANG_PATH/llvm-objdump --offloading $object | grep -o 'amdhsa--gfx[0-9a-f]*' | sort -u)
done
touch $WHEELS/kernels-1.0-py3-none-any.whl
"""


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    """Makes a function that builds one kernel with one ccache, and gives its counts and what each object holds."""
    with serving(tmp_path_factory.mktemp("www")) as web:

        def make(version, kernel, script):
            write_files(web.root, {f"ccache-{version}.tar": ccache_archive(version)})
            project = Project(tmp_path_factory.mktemp("ccache"))
            project.toolchain = {"extends": "debian-forky", "ccache": f"{web.url}/ccache-{version}.tar"}
            files = package("kernels") | {"kernel.hip": kernel.format(unique=uuid.uuid4().hex)}
            project.add("kernels", files, build={"compiles": "gpu", "script": script + REPORT})

            def build(arch, changes):
                write_files(project.folder / "kernels", changes)
                result = project("build", "--only=kernels", "--arch", arch).named("artefacts")["kernels"]
                log = Path(result["log"]).read_text()
                assert f"ccache version {version}\n" in log
                objects = re.findall(r"^holds (\S+)\.o: (.*)$", log, re.M)
                return result["ccache"], {name: content.replace("amdhsa--", "").split() for name, content in objects}

            return build

        yield make


@pytest.fixture(scope="module")
def builds(compiler):
    """Four builds in a row on one cache."""
    build = compiler(SHIPPED, KERNEL, SCRIPT)
    return {
        "first": build("gfx942", {"device_only.h": "#define NAME marker_old\n"}),
        "other arch": build("gfx950", {}),
        "device header changed": build("gfx950", {"device_only.h": "#define NAME marker_new\n"}),
        "readme changed": build("gfx950", {"README": "new"}),
    }


def test_hipcc_with_no_arch_flag_builds_for_the_arch_asked_for(builds):
    assert builds["first"][1]["no-arch"] == ["marker_old", "gfx942"]


def test_an_arch_given_through_a_variable_does_not_hit_another_archs_object(builds):
    assert builds["first"][1]["in-variable"] == ["marker_old", "gfx942"]
    assert builds["other arch"][1]["in-variable"] == ["marker_old", "gfx950"]


def test_a_header_that_only_the_device_includes_is_seen_even_if_depend_mode_is_asked_for(builds):
    assert builds["device header changed"][1]["depend-mode"] == ["marker_new", "gfx950"]


def test_every_compile_is_cached_also_with_hip_clang_launcher_and_compression(builds):
    counts = [(counts["hits"], counts["misses"]) for counts, _ in builds.values()]
    assert counts == [(0, 4), (0, 4), (0, 4), (4, 0)]


@pytest.mark.parametrize(("version", "cached"), [(SHIPPED, 6), ("4.11.3", 1)])
def test_a_flag_for_one_side_reaches_the_compiler_and_an_old_ccache_is_bypassed_for_it(compiler, version, cached):
    counts, objects = compiler(version, XARCH_KERNEL, XARCH_SCRIPT)("gfx950", {})
    flagged = {f"{side}-{value}": f"marker_{side}{value}" for side in ("device", "host") for value in ("one", "two")}
    expected = {name: [marker, "marker_unset"] for name, marker in (flagged | {"from-file": "marker_fromfile"}).items()}
    assert objects == {name: [*markers, "gfx950"] for name, markers in (expected | {"plain": ["marker_unset"]}).items()}
    assert (counts["hits"], counts["misses"]) == (0, cached)


def test_cmakes_hip_language_and_ninjas_hipcc_hit_on_a_rebuild(starter_build, project):
    project.stack = {"extends": "starter", "archs": ["gfx950"]}
    run = project("build", "--only=hip-cmake", "--only=hip-ninja", "--rebuild=hip-cmake", "--rebuild=hip-ninja")
    results = run.named("artefacts")
    assert results["hip-ninja"]["ccache"] == {"hits": 2, "misses": 0, "remote_errors": 0}
    assert results["hip-cmake"]["ccache"]["hits"] >= 1  # CMake's own test compile lies in a new folder each time


def test_hip_code_in_a_component_that_was_not_given_the_archs_is_refused(starter_build, project):
    project.stack["toolchains"] = ["debian-forky"]
    project.add("kernels", package("kernels") | {"kernel.hip": ""}, build={"script": "hipcc -c kernel.hip"})
    assert "Set its build.compiles to gpu" in project("build", "--only=kernels", expect=1).stderr
