"""Toolchains, stacks, and the file that holds them."""

import re
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from imgbuild.documents.models import Model
from imgbuild.matrix import values as v
from imgbuild.matrix.component import Override, Probe

SCHEMA = 1

# A layer of a definition. It is validated once it lies over the definition that it changes.
Layer = dict[str, Any]


class AptRepository(Model):
    url: v.Url
    suite: v.Word
    components: v.Words = ("main",)
    key: v.Url
    prefer_origin: v.Word | None = None
    """Its packages win over the distribution's when their Release file has this Origin."""


class NewerPackages(Model):
    """Packages that the base's own release may have too old."""

    suites: v.Words = Field(min_length=1)
    """Other suites of the base's mirror. apt takes from them only what it must."""
    at_least: dict[v.Word, v.Word] = Field(min_length=1)
    """The oldest version of each package that will do."""


class Toolchain(Model):
    """A base OS, ROCm, Python and torch that belong together."""

    extends: v.Name | None = None
    """Another toolchain, or a recipe in dockerfiles/toolchains."""
    about: v.Line = ""
    pins: dict[v.Name, v.Pin] = {}
    """`base`, `rocm`, `python`, and the packages that it holds, whose pins may use ${rocm}."""
    archs: v.Archs = ("gfx942", "gfx950")
    """The archs that it is meant for. Others draw a warning."""
    base_by_arch: dict[v.Name, v.Pin] = {}
    """In place of the pin `base`."""
    prebuilt: bool = False
    """The base already holds ROCm and a Python environment."""
    prefix: v.ImagePath = "/opt/venv"
    """The Python environment."""
    apt_repositories: dict[v.Name, AptRepository] = {}
    apt: v.Words = ()
    apt_newer: NewerPackages | None = None
    follows_apt: dict[v.Name, v.Word] = {}
    """For a pin, the apt package that supplies it. A newer version is accepted, and the manifest records it."""
    conda: tuple[v.CondaSpec, ...] = ()
    """Packages from conda-forge, put in /opt/conda with the Python of the pin. apt must bring a python3 with venv."""
    hosts: tuple[v.Url, ...] = ()
    """The base's own apt repositories, for the test that they answer before the base is pulled."""
    wheel_folder: v.Url | None = None
    """Where the pins that are wheel file names lie."""
    index: v.Url | None = None
    """Where the pins that are versions come from. Without it, the base or apt supplies them."""
    device_packages: dict[v.Line, v.Requirements] = {}
    """What the image takes from `index` for each ${arch} that a pattern such as gfx115* matches."""
    script: str | None = None
    """A bash script that runs last, with the site's settings."""
    files: v.HostPath | None = None
    """A folder that the script finds in /files, relative to the file that names it."""
    path: tuple[v.ImagePath, ...] = ()
    """Added to PATH."""
    off_path: tuple[v.ImagePath, ...] = ()
    """Taken off the base's PATH."""
    env: dict[v.Variable, v.Line] = {}
    kernel_folders: tuple[v.ImagePath, ...] = ()
    """Where ROCm keeps a file for each arch. The image leaves out those of other archs."""
    layers: Annotated[int, Field(ge=1, le=16)] = 1
    """How many layers `apt`, and the large files of the runtime, are spread over. Registries limit a layer's size."""
    build_apt: v.Words = ()
    """Packages for the build stages only."""
    ccache: v.Url | None = None
    """An archive with ccache 4.11 or later, where `build_apt` brings none."""
    rocm_torch: bool = True
    """False where torch is a CPU build on purpose."""
    components: dict[v.Name, Layer] = {}
    """Changes to components, for the stacks on this toolchain."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.device_packages and not self.index:
            raise ValueError("device_packages need an `index` to come from")
        for pin in self.follows_apt:
            if pin in ("base", "python") or not re.fullmatch(r"any|\d+(\.\d+)*", self.pins.get(pin, "any")):
                raise ValueError(f"follows_apt takes `rocm` and packages whose pin is a plain version, not {pin}")
        if self.files and not self.files.is_dir():
            raise ValueError(f"there is no folder {self.files}")
        if self.files and not self.script:
            raise ValueError("files need a `script` to use them")
        return self


class Stack(Model):
    """Component pins on one or more toolchains."""

    extends: v.Name | None = None
    """Another stack. Its own name means the shipped definition that this one hides."""
    about: v.Line = ""
    toolchains: tuple[v.Name, ...] = Field(min_length=1)
    """The first is the default."""
    archs: v.Archs
    """What it is built for without --arch."""
    pins: dict[v.Name, v.Pin] = {}
    """A version, commit, tag, branch or pr/N for each component. One of the toolchain's may be moved."""
    components: dict[v.Name, Layer] = {}
    """Changes to components, for this stack only."""
    cutoff: v.Day | None = None
    """Python packages published after this day are ignored."""
    pip: v.PipRequirements = ()
    """More packages, from the index or as git+https://HOST/OWNER/NAME.git@REF."""
    indexes: dict[v.Distribution, v.Url] = {}
    """Packages that come from a private index, and from nowhere else."""
    leave_out: v.Distributions = ()
    """Packages that stay out of the image, whoever asks for them."""
    overrides: dict[v.Distribution, Override] = {}
    apt: v.Words = ()
    env: dict[v.Variable, v.Line] = {}
    """Set in the image."""
    launch_env: dict[v.Variable, v.Line | None] = {}
    """Set, or with null unset, by `run` and `smoke`."""
    dockerfile: v.HostFile | None = None
    """Lines of Dockerfile that are applied last, such as RUN, COPY and USER. COPY starts at this file's folder."""
    probes: dict[v.Name, Probe] = {}
    required_checks: tuple[v.Name, ...] = ()
    """The smoke checks that a release must pass on each arch."""
    waive: tuple[v.Name, ...] = ()
    """Rules of `check` that must not stop a build."""


class MatrixFile(Model):
    schema_version: int = Field(alias="schema")
    default: str | None = None
    toolchains: dict[str, Layer] = {}
    components: dict[str, Layer] = {}
    stacks: dict[str, Layer] = {}
