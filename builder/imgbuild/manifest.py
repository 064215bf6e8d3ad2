"""The record of itself that every image carries. Later releases may add keys, so unknown ones are ignored."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from imgbuild.errors import unreadable

MANIFEST_PATH = "/opt/imgbuild/manifest.json"
LAST_LAYER_PATH = "/opt/imgbuild/last-layer"  # a digest of the stack's fragment and of what it copies
SCRIPTS_FOLDER = "/opt/imgbuild/probes"


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, populate_by_name=True, serialize_by_alias=True, defer_build=True)


class ManifestBatches(_Model):
    batches: int
    sources: int  # in those batches
    checked: int  # the families of which one source, compiled alone, gave the same code
    one_by_one: dict[str, str] = {}  # the families that were not batched after all, or not wholly, and why


class ManifestKernels(_Model):
    name: str  # of the choice
    types: tuple[str, ...]
    head_sizes: tuple[int, ...]
    features: tuple[str, ...]
    sources: int | None = None  # that its generator wrote
    unreachable: tuple[str, ...] = ()  # patterns for the kernels that were left out because nothing calls them
    kept: dict[str, str] = {}  # those that the recipe takes for unreachable, and what in the source says otherwise


class ManifestComponent(_Model):
    pin: str
    distribution: str | None = None
    version: str | None = None  # exact, or a release prefix such as 2.14; None where only the build knows it
    commit: str | None = None
    repository: str | None = None
    key: str | None = None  # set for what imgbuild built
    gpu_code: bool = False  # compiled by imgbuild for the image's archs, so it must hold code for each
    may_hold_gpu_code: bool = False  # compiled likewise, but nobody has said that it has any
    batches: ManifestBatches | None = None  # None where each source was compiled alone
    kernels: ManifestKernels | None = None  # None where the source was left to choose
    jit: bool = False  # compiles at run time, so the image needs hipcc
    tree: str | None = None  # the folder that holds its source, which no package's record lists
    imports: tuple[str, ...] = ()
    gpu_imports: tuple[str, ...] = ()


class ManifestProbe(_Model):
    module: str = ""  # in dockerfiles/probes
    script: str | None = None  # in place of a module: a team's own, by its path in the image
    args: tuple[str, ...] = ()
    gpus: int = 0
    all_gpus: bool = True  # where a manifest does not say, every probe was given every GPU
    timeout: int = 300
    downloads: tuple[str, ...] = ()


class Manifest(_Model):
    schema_version: Literal[1] = Field(1, alias="schema")
    imgbuild: str
    stack: str
    toolchain: str
    archs: tuple[str, ...]
    rocm: str
    python: str
    rocm_torch: bool  # False where the stack's torch is a CPU build on purpose
    components: dict[str, ManifestComponent]  # by pin name, the toolchain's wheels included
    packages: dict[str, str] = {}  # the Python closure: name to version
    keys: dict[str, str] = {}  # by artefact name
    assembly: str | None = None  # a digest of how they were put together, with the image's variables
    launch_env: dict[str, str | None] = {}  # None unsets
    launch_secrets: tuple[str, ...] = ()  # variables whose values `run` takes from the host
    probes: dict[str, ManifestProbe] = {}  # by check name
    required_checks: tuple[str, ...] = ()
    waived: tuple[str, ...] = ()  # the checks of the image that the stack waives
    clashes: dict[str, tuple[str, ...]] = {}  # files that several layers ship, each its own way; the last one wins
    apt: dict[str, str] = {}  # recorded, not locked
    locked: bool = True
    lock: dict[str, Any] = {}


def parse_manifest(text: str | bytes, *, image: str) -> Manifest:
    try:
        return Manifest.model_validate_json(text)
    except ValidationError as error:
        raise unreadable("cannot read its manifest", error, place=image) from error
