"""Makes components of the Python packages that the lock says to build, so that they get all that a component gets.

The image's entry in the lock lists them, so they keep their versions as any package does.
"""

from dataclasses import replace

from imgbuild.matrix.cell import Cell
from imgbuild.matrix.component import Build, Component
from imgbuild.sources.python import UNKNOWN_VERSION, OwnBuild, PackagesEntry

# A setup.py that imports torch seldom declares these.
_USUAL_WITH_TORCH = ("ninja", "packaging", "psutil", "setuptools", "wheel")


def with_own_builds(cell: Cell, packages: PackagesEntry) -> Cell:
    # A component from the index stays one, with its checks and variables, and only gains a source.
    from_index = {cell.distribution(name): name for name in cell.components}
    components, pins = {}, {}
    for package, build in packages.own_builds.items():
        name, version = from_index.get(package, package), packages.versions[package]
        source = {"git": build.repository} if build.repository else {"sdist": package}
        changes = {**source, "build": _build(cell, version, build)}
        components[name] = cell.components.get(name, Component()).model_copy(update=changes)
        pins[name] = build.commit or version
    return replace(
        cell,
        components=dict(sorted((cell.components | components).items())),
        pins=cell.pins | pins,
        places=dict.fromkeys(pins, f"stack {cell.name}") | cell.places,
        from_packages=frozenset(components),
    )


def _build(cell: Cell, version: str, build: OwnBuild) -> Build:
    # The build sees no tags to count a version from.
    env = {"SETUPTOOLS_SCM_PRETEND_VERSION": version} if build.repository and version != UNKNOWN_VERSION else {}
    if not build.with_torch:
        return Build(compiles="host", folder=build.folder, env=env)
    # Without these, such a build asks the local GPU for its arch, downloads a CUDA wheel, or leaves its kernels out.
    env |= {"HIP_ARCHITECTURES": ",".join(cell.archs)}
    env |= {switch: "TRUE" for switch in build.switches if switch.endswith("_FORCE_BUILD")}
    if "FORCE_CUDA" in build.switches and cell.toolchain.rocm_torch:
        env["FORCE_CUDA"] = "1"
    return Build(compiles="gpu", folder=build.folder, env=env, requires=_USUAL_WITH_TORCH)
