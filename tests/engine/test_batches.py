"""Sibling sources compiled as one, on the real hipcc, and each way in which that checks itself."""

import json
import re
import uuid
from pathlib import Path

import pytest

from support import services
from support.projects import package
from support.repositories import write_files
from support.services import docker

pytestmark = pytest.mark.slow

# As Composable Kernel's generator writes them: the same aliases and helpers in each, around one kernel.
SOURCE = """#include "kernels.hpp"
using element = {element};
namespace {{ struct instance {{ static constexpr int value = {number}; }}; }}
__global__ {attributes} void kernel_{name}(element* out) {{ {body} }}
extern "C" int entry_{name}() {{ return instance::value; }}
{more}
"""
SCRIPT = """
ls *.hip | xargs -P "$MAX_JOBS" -I{} hipcc $FLAGS -fPIC -MD -MF {}.d -c {} -o {}.o
hipcc -shared -Wl,--no-undefined *.hip.o -o libkernels.so
echo library: $(sha256sum libkernels.so)
echo entries: $(grep -ao 'entry_[a-z_0-9]*' libkernels.so | sort -u)
echo kernels: $(grep -ao '_Z[0-9]*kernel_[a-z_0-9]*P[if].kd' libkernels.so | sort -u | wc -l)
uv build -q --wheel --no-build-isolation -o "$WHEELS"
"""
ALONE = "(__INCLUDE_LEVEL__ == 0)"  # tells a source whether it is in a batch
TABLE = "static const int table[] = {9, 2, 7, %s, 1}; *out = table[threadIdx.x];"  # found by its distance from the code
NAMES = ["a_1", "a_2", "b_1", "b_2"]


def family(prefix, names=NAMES, *, attributes="", body="out[threadIdx.x] = instance::value;", more=""):
    def source(number, name):
        element, own = ("int", "float")[number % 2], {"attributes": attributes, "body": body, "more": more}
        return SOURCE.format(element=element, number=number, name=f"{prefix}_{name}", **own)

    return {f"{prefix}_{name}.hip": source(number, name) for number, name in enumerate(names)}


@pytest.fixture
def build(project):
    project.stack = {"extends": "starter", "archs": ["gfx950"], "pins": {"hip-cmake": None, "hip-ninja": None}}
    batches = {"family": "[a-z]+(?=_)", "size": 2, "private": ["instance"]}
    header = {"kernels.hpp": f"#include <hip/hip_runtime.h>\nusing new_to_ccache_{uuid.uuid4().hex} = int;"}
    settings = {"compiles": "gpu", "script": SCRIPT, "env": {"FLAGS": "-O3"}, "batches": batches}
    project.add("kernels", package("kernels") | header, build=settings)

    def run(sources, *flags, **options):
        write_files(project.folder / "kernels", sources)
        done = project("build", *(flags or ["--only=kernels"]), **options)
        done.result = done.named("artefacts")["kernels"]
        done.log = Path(done.result["log"]).read_text()
        return done

    return run


def require_whole(run, sources):
    assert re.search(r"^entries: (.*)", run.log, re.M)[1].split() == sorted(f"entry_{name[:-4]}" for name in sources)
    assert f"\nkernels: {len(sources)}\n" in run.log


def test_a_family_costs_its_batches_and_one_sample(build, project):
    sources = family("fwd") | family("single", ["only"])
    run = build(sources)
    require_whole(run, sources)
    assert "kernels: compiled 4 sources in 2 batches" in run.stderr
    assert run.result["ccache"]["misses"] == 2 + 1 + 1

    changed = build({"fwd_b_1.hip": sources["fwd_b_1.hip"] + "int changed;"}, "--only=kernels", "--max-jobs=1")
    assert (changed.result["ccache"]["hits"], changed.result["ccache"]["misses"]) == (3, 1)

    project.components["kernels"]["build"]["env"] = {"FLAGS": "-O3 --offload-compress"}
    assert "4 sources in 2 batches" in build({}).stderr

    project.components["kernels"]["build"]["batches"] = None
    counts = build({}).result["ccache"]
    assert counts["hits"] + counts["misses"] == len(sources)


def test_each_kind_of_difference_is_seen_and_the_sources_are_compiled_alone(build, project, tag):
    pair = NAMES[:2]
    sources = {
        **family("code", body=f"*out = 1000 + {ALONE};"),
        **family("descriptor", pair, body=f"volatile __shared__ int room[1 + {ALONE}]; *out = room[0];"),
        **family("metadata", pair, attributes=f"__launch_bounds__({ALONE} ? 64 : 128)"),
        **family("clash", pair, more="static int helper() { return 1; }"),
        **family("macro", pair, more="#define LEAKS 1"),
        **family("constant", pair, body=TABLE % f"4 + {ALONE}"),
        **family("sound", pair, body=TABLE % 4),
    }
    run = build(sources, "--no-smoke", "--waive=gpu-code", "-t", tag)
    require_whole(run, sources)
    manifest = json.loads(docker("run", "--rm", "--network=none", tag, "cat", "/opt/imgbuild/manifest.json"))
    outcome = manifest["components"]["kernels"]["batches"]
    assert {name: why.rpartition("in its ")[2] for name, why in outcome.pop("one_by_one").items()} == {
        "code": "machine code",
        "constant": "machine code",
        "descriptor": "descriptor and metadata",
        "metadata": "metadata",
        "clash": "its first batch does not compile",
    }
    assert outcome == {"batches": 1, "sources": 2, "checked": 1}
    assert "warning: kernels: sources of code were compiled one by one" in run.stderr


def test_sources_for_another_arch_are_batched_apart_and_do_not_spoil_the_check(build):
    def only_for(arch, names, **more):
        guard = f"#if !defined(__HIP_DEVICE_COMPILE__) || defined(__{arch}__)\n"
        return {name: f"{guard}{text}#endif\n" for name, text in family("fwd", names, **more).items()}

    run = build(only_for("gfx950", ["a_1", "b_1"]) | only_for("gfx942", ["a_2", "b_2"]))
    assert "compiled 4 sources in 2 batches" in run.stderr
    assert "one by one" not in run.stderr
    run = build(only_for("gfx950", ["a_1", "b_1"], body=f"*out = 1000 + {ALONE};"))
    assert re.findall(r"sources of fwd under .*__(gfx\d+)__.* one by one", run.stderr) == ["gfx950"]


def test_a_real_error_still_fails_and_names_its_source(build):
    sources = family("fwd")
    run = build(sources | {"fwd_b_2.hip": sources["fwd_b_2.hip"] + "no code"}, expect=1)
    assert "fwd_b_2.hip:7:1: error: unknown type name 'no'" in run.log


MISFITS = {
    "flags": ("$FLAGS", "-DOWN={}", "with the same flags", NAMES[:2]),
    "left out": ("ls *.hip", "ls *_1.hip", "fwd_a_2, though", ["a_1"]),
    "twice": ("ls *.hip", "ls *.hip *_2.hip", "twice", NAMES[:2]),
}


@pytest.mark.parametrize("misfit", MISFITS)
def test_a_build_that_treats_siblings_differently_is_repeated_without_batches(build, project, misfit):
    old, new, cause, compiled = MISFITS[misfit]
    project.components["kernels"]["build"]["script"] = SCRIPT.replace(old, new).replace('"$MAX_JOBS"', "1")
    run = build(family("fwd", NAMES[:2]))
    assert re.search(f"warning: kernels: the build .*{cause}.*again without batches", run.stderr)
    require_whole(run, family("fwd", compiled))


def test_batches_of_which_none_could_be_checked_are_not_used(build, project):
    project.components["kernels"]["build"]["script"] = SCRIPT.replace("echo kernels", "# ")
    run = build({f"fwd_{name}.hip": f'extern "C" int entry_{name}() {{ return 1; }}' for name in NAMES[:2]})
    assert "no batch has a kernel that could be checked; building it again without batches" in run.stderr


def test_shares_on_two_engines_give_the_library_of_an_unshared_build(build, project, store):
    """The last build checks their batches. The unshared build has an engine to itself, and so compiles everything."""
    sources = family("fwd") | family("code", NAMES[:2], body=f"*out = 1000 + {ALONE};")
    flags = ["--only=kernels", "--store", store]
    project("build", "--only=build-tools", "--store", store)
    with services.second_engine(store="containerd") as engine:
        unshared = build(sources, *flags, "--store-read-only", env=engine.env)
        docker("buildx", "prune", "--force", "--filter=type=exec.cachemount", env=engine.env)
        with services.context_of(engine) as context:
            run = build({}, *flags, "--shares=3", "--builder", context, "--builder", docker("context", "show"))
    require_whole(run, sources)
    parts = [one for one in run.json["artefacts"] if one["name"].startswith("kernels")]
    misses = [one["ccache"]["misses"] for one in parts]
    assert len({one["builder"] for one in parts[:3]}) == 2
    assert (sum(misses[:3]), misses[3]) == (3 + 2, 1)  # the last build compiles the other source of `code` alone
    assert "compiled 4 sources in 2 batches" in run.stderr
    assert "sources of code were compiled one by one" in run.stderr
    assert unshared.result["ccache"]["hits"] == 0
    assert re.search("^library: .*", run.log, re.M)[0] == re.search("^library: .*", unshared.log, re.M)[0]
