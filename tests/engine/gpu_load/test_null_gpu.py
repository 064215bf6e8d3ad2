"""gpu-load on the real compiler and the real HIP runtime."""

import shutil

import pytest

LIBRARIES = "/usr/lib/x86_64-linux-gnu"
SOUND = ("sound", "compressed", "generic", "tagged")
FAULTS = {
    "other_arch": ["kernel other_arch(int*)", "compiled only for gfx942"],
    "xnack": ["kernel xnack(int*)", "compiled only for gfx950:xnack+"],
    "future": ["kernel future(int*)", "no kernel image is available", "version that the runtime does not know"],
    "undefined": ["kernel undefined(int*) and 1 more", 'symbol "nowhere" is undefined'],
    "hidden": ["kernel guarded(int*)", "Cannot find Symbol"],
    "aborts": ["the process died (Aborted)"],
}


@pytest.fixture(scope="module")
def all_at_once(load):
    return load(*FAULTS, *SOUND)


def line_of(result, name):
    [line] = [
        line for line in result["detail"].splitlines() if line.startswith(f"/libraries/{name}/{name}.so on gfx950: ")
    ]
    return line


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_with_its_library_and_kernel(all_at_once, name):
    assert all_at_once["status"] == "fail"
    assert [words for words in FAULTS[name] if words not in line_of(all_at_once, name)] == []


def test_sound_libraries_are_loaded_beside_the_faulty(all_at_once):
    assert len(all_at_once["detail"].splitlines()) == len(FAULTS) + 1
    assert all_at_once["metrics"] == {"libraries": 10, "kernels_gfx950": len(SOUND) + 1}  # and one of `hidden`


def test_each_arch_gets_its_own_gpu_whatever_the_image_sets(load):
    harmful = {"HIP_VISIBLE_DEVICES": "-1", "HSA_XNACK": "1", "HSA_OVERRIDE_GFX_VERSION": "9.4.2"}
    result = load("sound", archs=["gfx942", "gfx950", "gfx1151"], **harmful)
    assert result["status"] == "pass"
    assert result["metrics"] == {"libraries": 1, "kernels_gfx942": 1, "kernels_gfx950": 1, "kernels_gfx1151": 1}


def test_a_library_with_sources_for_one_arch_each_only_warns(load):
    result = load("mixed")
    assert result["status"] == "warn"
    assert "kernel other_arch(int*)" in line_of(result, "mixed")


def test_without_archs_each_library_is_loaded_for_its_own(load):
    result = load("other_arch", "compressed", archs=())
    assert (result["status"], result["metrics"]) == ("pass", {"libraries": 2, "kernels_gfx942": 1, "kernels_gfx950": 1})


def test_a_runtime_that_does_not_know_the_arch_fails(loader_in):
    """Debian's HIP 6.4 over the HSA runtime of 7.2, or once that is gone, HIP 7 with the name struck out."""
    script = f"""cd {LIBRARIES}
    if [ -e libamdhip64.so.6 ]; then cp libamdhip64.so.6 libamdhip64.so.7
    else sed -i --follow-symlinks s/gfx950/gfy950/g libamdhip64.so.7; fi"""
    with loader_in(script) as load:
        result = load("sound")
    assert result["status"] == "fail"
    assert "does not know gfx950" in result["detail"]
    assert "no ROCm-capable device" in result["detail"]


@pytest.mark.parametrize(
    ("script", "archs", "reason"),
    [
        (
            f"sed -i --follow-symlinks s/HSA_MODEL_/HSA_XXXXX_/g {LIBRARIES}/libhsa*.so.1",
            ["gfx950"],
            "has no model mode",
        ),
        ("sed -i 's/model = {0, 4,/model = {9, 0,/' /tmp/imgbuild/probes/null_gpu.c", ["gfx950"], "interface version"),
        ("", ["gfx90a"], "the null gfx90a does not start"),
    ],
    ids=["no model mode", "another interface", "an arch that the model mode lacks"],
)
def test_a_null_gpu_that_does_not_start_fails_nothing(loader_in, script, archs, reason):
    with loader_in(script) as load:
        result = load("sound", "aborts", "hidden", archs=archs)
    assert result["status"] == "not-run"
    assert reason in result["detail"]


def test_a_null_gpu_that_cannot_load_anything_fails_nothing(loader_in):
    crash = (
        "sed -i 's/^  struct queue \\*queue = argument;/  struct queue *queue = 0;/' /tmp/imgbuild/probes/null_gpu.c"
    )
    with loader_in(crash) as load:
        assert load("sound")["status"] == "not-run"


def test_a_library_that_hangs_is_given_up_and_hides_no_other(loader_in):
    with loader_in("sed -i 's/^STEP_SECONDS = .*/STEP_SECONDS = 5/' /tmp/imgbuild/probes/load_attempts.py") as load:
        result = load("hangs", "sound")
    assert (result["status"], result["metrics"]["kernels_gfx950"]) == ("warn", 1)
    assert "nothing happened for 5 s" in line_of(result, "hangs")


def test_an_image_without_a_compiler_gets_the_null_gpu_from_the_host(loader_in):
    if not shutil.which("cc"):
        pytest.skip("this host has no C compiler")
    with loader_in("rm -f /usr/bin/cc /usr/bin/gcc /usr/bin/clang") as load:
        assert load("sound")["status"] == "pass"
