"""How one thing is fetched, built, installed and probed."""

import codecs
import re
from typing import Literal, Self

from packaging.specifiers import SpecifierSet
from packaging.version import Version
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from imgbuild.documents.models import Model
from imgbuild.matrix import values as v
from imgbuild.matrix.kernels import Batches, Generator, KernelChoice, Kernels, NamedOrOwnChoice
from imgbuild.versions import as_version

SOURCE_KEYS = ("git", "sdist", "wheel", "path", "toolchain_path")


def _at_most_one(model: Model, *keys: str) -> list[str]:
    given = [key for key in keys if getattr(model, key) is not None]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} exclude each other")
    return given


class Input(Model):
    """Something that the build would download by itself. It is locked, and lies in /inputs/NAME."""

    git: v.Url | None = None
    ref: v.Pin | None = None
    url: v.Url | None = None
    """A file. With ${arch} in it, one file for each arch."""
    archs: v.Archs | None = None
    """The archs for which `url` exists."""
    component: v.Name | None = None
    """The git checkout of another component of the stack."""
    exclude: tuple[v.IgnorePattern, ...] = ()
    """What to leave out of a checkout, as in a .gitignore. By default, what that other component leaves out."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if not _at_most_one(self, "git", "url", "component") or (self.git is None) != (self.ref is None):
            raise ValueError("an input needs `git` with `ref`, or `url`, or `component`")
        return self


class Patch(Model):
    """A change to the source. It must match exactly."""

    file: v.HostPath | None = None
    """A unified diff, relative to the file that names it."""
    input: v.SourcePath | None = None
    """A unified diff inside an input, as INPUT/PATH."""
    cherry_pick: v.Pin | None = None
    """A commit of the component's repository, or pr/N for a whole pull request."""
    edit: v.SourcePath | None = None
    """A file in which `find` becomes `replace`."""
    find: str | None = Field(None, min_length=1)
    replace: str = ""
    count: PositiveInt = 1
    """How often `find` must occur."""
    optional: bool = False
    """Where it does not match, it is skipped instead of failing the build."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if not _at_most_one(self, "file", "input", "cherry_pick", "edit") or (self.edit is None) != (self.find is None):
            raise ValueError("a patch needs `file`, `input`, `cherry_pick`, or `edit` with `find` and `replace`")
        if self.optional and self.cherry_pick:
            raise ValueError("a cherry_pick cannot be optional")
        if self.file and not self.file.is_file():
            raise ValueError(f"there is no file {self.file}")
        if self.file and self.file.read_bytes().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise ValueError(f"git cannot read {self.file}, which is UTF-16. Write it with `git diff --output=FILE`")
        return self


class Build(Model):
    compiles: Literal["gpu", "host", "nothing"] = "nothing"
    """`gpu` builds once for each list of archs. `gpu` and `host` get ccache and the job budget."""
    requires: v.Requirements = ()
    """Python packages that the build needs, besides those in its pyproject.toml."""
    leave_out: v.Distributions = ()
    """Build requirements that it does not need here."""
    apt: v.Words = ()
    env: dict[v.Variable, v.Line] = {}
    folder: v.SourcePath = "."
    """Where in the source the build runs."""
    script: str | None = None
    """A bash script that leaves wheels in $WHEELS. By default the source's build backend makes one.

    For a `tree` it builds in place, and an .egg-info that it leaves gives the version.
    """
    generator: Generator | None = None
    batches: Batches | None = None
    compile_seconds: dict[v.NamePattern, PositiveFloat] = {}
    """The sources that shares may divide, by their names without folder and suffix, with about how long each takes."""
    memory_per_job: PositiveFloat = 2
    """In GiB."""
    weight: NonNegativeInt = 1
    """Heavier components start first."""


class Probe(Model):
    """A smoke check that runs inside the image."""

    module: v.Module | None = None
    """One of imgbuild's own probes."""
    script: v.HostFile | None = None
    """A Python or shell script, relative to the file that names it. It passes with exit code 0."""
    args: tuple[v.Line, ...] = ()
    gpus: NonNegativeInt = 0
    """How many it needs, and gets."""
    all_gpus: bool = False
    """It gets every GPU that the tests may use."""
    timeout: PositiveInt = 300
    """In seconds."""
    downloads: tuple[v.Line, ...] = ()
    """What it fetches; such a check runs only when the network is allowed."""
    only_with: tuple[v.Name, ...] = ()
    """Pins that it needs. A stack that lacks one does not have this check."""

    @model_validator(mode="after")
    def _one_program(self) -> Self:
        if not _at_most_one(self, "module", "script"):
            raise ValueError("a probe needs a `script` of yours, or a `module` of imgbuild's")
        return self


class Override(Model):
    """Replaces whatever any package asks of one package."""

    version: v.Pin = "any"
    reason: v.Line


class VersionSettings(Model):
    """They add to the component's fields of the same names."""

    requires: v.Requirements = ()
    leave_out: v.Distributions = ()
    overrides: dict[v.Distribution, Override] = {}


class Component(Model):
    """Without a source it is a package from the index, and its pin is a version or a range."""

    about: v.Line = ""
    distribution: v.Distribution | None = None
    """The Python package's name, where that is not the component's."""

    git: v.Url | None = None
    """A repository. The pin is a commit, tag, branch or pr/N."""
    submodules: tuple[v.SourcePath, ...] | None = None
    """Which to fetch; by default all."""
    sdist: v.Pin | None = None
    """A source archive's URL, or a package whose sdist is on the index. The pin is its version."""
    wheel: v.Url | None = None
    """A wheel's URL."""
    path: v.HostPath | None = None
    """A folder, relative to the file that names it. The pin is its version, or `any`."""
    exclude: tuple[v.IgnorePattern, ...] = ()
    """What to leave out of a `path`, `git` or `sdist` source, as in a .gitignore."""
    toolchain_path: v.ImagePath | None = None
    """A folder of the toolchain."""
    version_file: v.SourcePath | None = None
    """The file that states a git source's version. Otherwise pyproject.toml does, or the nearest tag."""
    version: v.VersionText | None = None
    """The version of a source that states none. A tag on the commit itself, or a later tag before it, still wins."""
    repository: v.Url | None = None
    """For a package from the index: the `git` source to build instead when the pin is a commit, branch or pr/N."""
    inputs: dict[v.Name, Input] = {}
    patches: tuple[Patch, ...] = ()
    build: Build = Field(default_factory=Build)
    kernels: NamedOrOwnChoice | None = None
    """Which of its generated kernels to build: the name of a choice, or one of your own. By default, all."""
    tree: v.ImagePath | None = None
    """Keeps the source here instead of making a wheel of it, with `build.folder` on the Python path."""
    keep: dict[v.SourcePath, v.OwnImagePath] = {}
    """Files or folders of the source, each with its place in the image. One that the source lacks is skipped."""
    archs: v.Archs | None = None
    """The archs that it can be built for; by default any."""

    requires: v.Requirements = ()
    requirement_files: tuple[v.SourcePath, ...] = ()
    """Requirement files in its source."""
    no_deps: bool = False
    """Ignore the package's own requirements, and install only those under `requires`."""
    leave_out: v.Distributions = ()
    """Packages that stay out of the image, whoever asks for them."""
    overrides: dict[v.Distribution, Override] = {}
    for_versions: dict[v.VersionRange, VersionSettings] = {}
    """Settings that hold only for a range of its own versions. Until its version is known, the first range's do."""
    apt: v.Words = ()
    env: dict[v.Variable, v.Line] = {}
    """Set in the image."""
    launch_env: dict[v.Variable, v.Line | None] = {}
    """Set, or with null unset, by `run` and `smoke`."""
    jit: bool = False
    """It compiles at run time, so the image needs hipcc."""

    imports: tuple[v.ModulePattern, ...] = ()
    """A * in the last part of a name stands for every module that matches, of which there must be one."""
    gpu_imports: tuple[v.ModulePattern, ...] = ()
    """Modules that import only on a GPU."""
    probes: dict[v.Name, Probe] = {}

    @property
    def is_built(self) -> bool:
        return any(getattr(self, key) is not None for key in SOURCE_KEYS)

    @property
    def has_source_files(self) -> bool:
        return self.is_built and not self.wheel

    @property
    def chosen_kernels(self) -> Kernels | None:
        generator = self.build.generator if self.has_source_files else None
        return generator.resolve(self.kernels or KernelChoice()) if generator else None

    def ranges_for(self, version: str | None) -> list[str]:
        """Those of `for_versions` that hold. A development version counts as the release that it leads to."""
        ranges, known = list(self.for_versions), as_version(version or "")
        return [one for one in ranges if Version(known).base_version in SpecifierSet(one)] if known else ranges[:1]

    def with_settings_of(self, holding: list[str]) -> "Component":
        parts: list[VersionSettings | Component] = [*(self.for_versions[one] for one in holding), self]
        merged = {
            "requires": tuple(sorted({text for part in parts for text in part.requires})),
            "leave_out": tuple(sorted({name for part in parts for name in part.leave_out})),
            "overrides": {name: one for part in parts for name, one in part.overrides.items()},
        }
        return self.model_copy(update=merged | {"for_versions": {one: self.for_versions[one] for one in holding}})

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        _at_most_one(self, *SOURCE_KEYS)
        if self.kernels and not self.chosen_kernels:
            raise ValueError("`kernels` needs a source to build, and a `build.generator`")
        if self.path and not self.path.is_dir():
            raise ValueError(f"there is no folder {self.path}")
        if not self.has_source_files and not all(patch.optional for patch in self.patches):
            raise ValueError("patches need a source to build: add `git`, `sdist` or `path`")
        if self.exclude and self.toolchain_path:
            raise ValueError("`exclude` needs a `path`, `git` or `sdist` source")
        if self.tree and not self.has_source_files:
            raise ValueError("a tree needs a source to keep: add `git`, `sdist` or `path`")
        if self.tree and not re.fullmatch(r"(/\w[\w.+-]*){2,}", self.tree):
            raise ValueError(
                f"a tree replaces its folder, so it needs one of its own, such as /opt/NAME, not {self.tree}"
            )
        for patch in self.patches:
            if patch.input and patch.input.split("/")[0] not in self.inputs:
                raise ValueError(f"the patch {patch.input} lies in none of the component's inputs")
        return self
