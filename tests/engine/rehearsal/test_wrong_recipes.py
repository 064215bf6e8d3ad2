"""The stand-ins refuse what upstream's builds refuse, so the rehearsal would notice a wrong component file."""

import shutil

import pytest

pytestmark = pytest.mark.slow

PLAIN_BUILD = 'python setup.py bdist_wheel --dist-dir "$WHEELS"'
MOVED_TEXT = {"edit": "build_tools/VERSION.txt", "find": "moved", "replace": ""}


def with_variable(name, value):
    return {"build": {"env": {name: value}}}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.extended)


@pytest.mark.usefixtures("verl_rehearsal")
@pytest.mark.parametrize(
    ("name", "mistake", "complaint"),
    [
        ("flash-attn", with_variable("GPU_ARCHS", "${archs_comma}"), "GPU_ARCHS is not valid"),
        ("aiter", {"build": {"script": PLAIN_BUILD}}, "the ROCm triton is gone"),
        ("transformer-engine", {"patches": [MOVED_TEXT]}, "expected 1 of 'moved', found 0"),
        ("vllm", with_variable("TRITON_KERNELS_SRC_DIR", None), "it would clone triton"),
        slow("flash-attn", with_variable("GPU_ARCHS", ""), "without GPU_ARCHS it asks a GPU"),
        slow("flash-attn", with_variable("FLASH_ATTENTION_FORCE_BUILD", None), "it would download a release wheel"),
        slow("flash-attn", {"submodules": []}, "Composable Kernel is not at the commit's revision"),
        slow("transformer-engine", {"patches": None}, "it would download aotriton"),
        slow("transformer-engine", {"build": {"apt": None}}, "aotriton finds no liblzma"),
        slow("vllm", with_variable("PYTORCH_ROCM_ARCH", "${archs_comma}"), "no supported arch remains"),
    ],
)
def test_a_wrong_component_file_fails(verl_upstream, name, mistake, complaint):
    shutil.copytree(verl_upstream.folder / "project", verl_upstream.folder / "wrong", dirs_exist_ok=True)
    flags = ["--only", name, "--waive=flash-attn-ceiling"]  # `check` would catch one of them first
    run = verl_upstream("build", "verl", *flags, components={name: mistake}, folder="wrong", expect=1)
    assert complaint in run.stderr
