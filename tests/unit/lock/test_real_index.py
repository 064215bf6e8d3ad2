"""The part of the verl stacks that comes from the package index resolves, on the real index.

GitHub and AMD's hosts are not asked. vLLM's requirements are those of the release nearest to its pin, and the
metadata of AMD's wheels and of the other sources is a stand-in.
"""

import pytest
from packaging.version import Version

from imgbuild.lock.requests import metadata_files_of
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import IMAGE_SLOT, Slot, held_slot
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select
from imgbuild.network.site import load_site
from imgbuild.sources.base import Metadata
from imgbuild.sources.file import FileEntry
from imgbuild.sources.image import ImageEntry
from imgbuild.sources.index import IndexSource
from imgbuild.sources.uv import resolver
from support.sources import access

pytestmark = pytest.mark.extended

HELD_REQUIRE = {
    "torch": "filelock fsspec>=0.8.5 jinja2 networkx>=2.5.1 setuptools sympy>=1.13.3 typing-extensions>=4.10",
    "torchvision": "numpy pillow>=5.3 torch",
    "torchaudio": "torch",
    "apex": "cxxfilt numpy packaging pytest pyyaml tqdm",
    "triton": "",
}
# The image is assembled without build requirements, so nothing else may come as source.
PURE_PYTHON_SDISTS = {"antlr4-python3-runtime", "pylatexenc"}
SOURCES = {
    "flash-attn": ("2.8.4", "setuptools wheel"),
    "transformer-engine": ("2.10.0", "setuptools>=61 cmake>=3.21 wheel pybind11[global] ninja pip torch>=2.1 jax flax"),
    "aiter": ("0.1.12.post2.dev217", "setuptools>=45 setuptools-scm>=6.2 vcs-versioning pybind11>=3.0.1 flydsl==0.1.6"),
    "mbridge": ("0.15.1", "setuptools>=61.0"),
    "verl": ("0.9.0.dev0", "setuptools>=61 wheel"),
}
IN_PRIMUS = """
torch==2.12.0+rocm7.14.0a20260608 torchvision==0.27.0+rocm7.14.0a20260608 torchaudio==2.11.0+rocm7.14.0a20260608
triton==3.7.0 flash-attn==2.8.3 transformer-engine==2.14.0.dev0 torchtune==0.0.0 setuptools==75.1.0 packaging==25.0
pandas==2.3.3 datasets==3.6.0 transformers==4.55.0 accelerate==1.9.0 apache-tvm-ffi==0.1.11 z3-solver==4.15.4.0
"""


def entry(**metadata):
    return FileEntry(kind="file", request="", filename="stand-in", sha256="0" * 64, metadata=Metadata(**metadata))


@pytest.mark.parametrize(("stack", "core"), [("verl", "0.16.0"), ("verl-bridge", "0.18.0")])
def test_every_closure_resolves_to_wheels_without_cuda(stack, core):
    site, cell = load_site({}), select(Definitions(), Choice(stack))
    resolution = Resolution(cell)
    for name, requires in HELD_REQUIRE.items():
        resolution.entries[held_slot(name)] = entry(version=cell.pins[name].split("-")[1], requires=requires.split())
    for name, (version, requires) in SOURCES.items():
        resolution.entries[Slot(name)] = entry(version=version, build_requires=requires.split())
    reading = metadata_files_of(cell.components["vllm"])
    vllm = IndexSource(package="vllm", specifier="==0.21.0", python="3.12", sdist=True, reading=reading)
    resolution.entries[Slot("vllm")] = vllm.resolve(access(site), place="vllm")

    for slot in resolution.package_slots():
        resolution.entries[slot] = resolution.packages_request(slot).resolve(access(site), place=str(slot))
    assert [check for check in resolution.check_rules() if check.status in ("fail", "warn")] == []
    closures = {str(slot): resolution.entries[slot].packages for slot in resolution.package_slots()}
    image = {name: package.version for name, package in closures["image/python"].items()}
    with resolver(site, python="3.12", cutoff=cell.stack.cutoff, indexes={}) as uv:
        files = uv.files([f"{name}=={version}" for name, version in image.items()], place=stack)
    assert {package["name"] for package in files if "wheels" not in package} <= PURE_PYTHON_SDISTS
    assert (image["tensordict"], image["transferqueue"]) == ("0.10.0", "0.1.8")
    assert Version(image["datasets"]).major >= 4, "the resolver went far back"
    assert (image["megatron-core"], image["xgrammar"], image["cupy-rocm-7-0"]) == (core, "0.1.32", "14.1.1")
    assert Version(image["numpy"]).major == 2
    assert {"ray", "tensordict", "conch-triton-kernels", "onnxscript", "flydsl"} <= image.keys()
    assert not {"torch", "triton", "tilelang", "vllm", "flashinfer-python"} & image.keys()
    assert Version(closures["vllm/build-requirements"]["cmake"].version).major == 3
    assert "jax" not in closures["transformer-engine/build-requirements"]


def test_miles_gets_an_ml_dtypes_that_loads_on_numpy_1():
    """onnxscript, which TransformerEngine imports, needs it."""
    cell = select(Definitions(), Choice("miles"))
    requirements = ("onnxscript", *(text for text in cell.stack.pip if text.startswith("numpy")))
    request = Resolution(cell).packages_request(IMAGE_SLOT.for_archs("gfx950"))
    request = request.model_copy(update={"requirements": requirements, "provided": {}})
    found = request.resolve(access(load_site({})), place="miles").versions
    assert (found["numpy"], found["ml-dtypes"]) == ("1.26.4", "0.5.4")


@pytest.mark.parametrize("stack", ["verl-vllm0.32", "moved"])
def test_verls_current_recipe_resolves_and_so_does_the_one_before_with_its_pins_moved(stack, tmp_path):
    """The base is a stand-in, with the main packages of Primus v26.4."""
    moved = "{extends: verl-rocm7.14, cutoff: 2026-11-13, pip: null, pins: {vllm: v0.32.0, verl: main}}"
    (tmp_path / "matrix.yaml").write_text(f"schema: 1\nstacks: {{moved: {moved}}}")
    site, resolution = load_site({}), Resolution(cell := select(Definitions(tmp_path / "matrix.yaml"), Choice(stack)))
    base = {"kind": "image", "request": "", "pin": "stand-in", "digest": f"sha256:{'0' * 64}"}
    resolution.entries[resolution.base_slot] = ImageEntry(
        **base, holds=dict(one.split("==") for one in IN_PRIMUS.split())
    )
    versions = {
        "sglang": "0.5.12",
        "sgl-kernel": "0.4.2",
        "verl": "0.10.0.dev0",
        "mbridge": "0.15.1",
        "torch-memory-saver": "0.0.9",
    }
    resolution.entries |= {Slot(name): entry(version=version) for name, version in versions.items()}
    for name, version in {"vllm": "0.32.0", "megatron-bridge": "0.5.1"}.items():
        if name in cell.built:
            reading = metadata_files_of(cell.components[name])
            source = IndexSource(package=name, specifier=f"=={version}", python="3.12", sdist=True, reading=reading)
            resolution.entries[Slot(name)] = source.resolve(access(site), place=name)
    resolution.settle_versions()

    for slot in resolution.package_slots():
        resolution.entries[slot] = resolution.packages_request(slot).resolve(access(site), place=str(slot))
    assert [check for check in resolution.check_rules() if check.status == "fail"] == []
    image = resolution.entries[resolution.image_slot]
    wanted = {"tilelang": "0.1.10", "xgrammar": "0.2.8", "transferqueue": "0.1.11"}
    assert (wanted.items() <= image.versions.items(), image.own_builds) == (True, {}), image.versions
    assert Version(image.versions["transformers"]) >= Version("5.16.1")
    assert "setuptools-rust" in resolution.entries[resolution.build_slot("vllm")].packages
