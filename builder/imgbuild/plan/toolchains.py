"""The artefacts below the components: the toolchain, the tools that only builds need, and the runtime."""

from imgbuild.lock.requests import toolchain_wheels
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import CCACHE_SLOT, TOOLS_SLOT
from imgbuild.matrix.schema import Toolchain
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.packages import packages_of
from imgbuild.plan.rendering import render
from imgbuild.plan.steps import steps_key
from imgbuild.sources.base import DefaultHost, Fetch
from imgbuild.sources.folder.own_files import OwnFiles
from imgbuild.sources.folder.source import FolderSource


def toolchain_artefact(resolution: Resolution, own: OwnFiles) -> Artefact:
    cell, base = resolution.cell, resolution.base
    toolchain = cell.toolchain
    wheels = {slot: resolution.fetch(slot) for slot in toolchain_wheels(cell)}
    folder = FolderSource(toolchain.files, own=own, is_working_folder=False) if toolchain.files else None
    repositories = toolchain.apt_repositories.values()
    return Artefact(
        name="toolchain",
        kind="toolchain",
        inputs={
            "base": base.digest if base else f"unlocked {cell.pins['base']}",
            **{name: pin for name, pin in toolchain.pins.items() if name != "base"},
            **{slot.pin: fetch.identity for slot, fetch in wheels.items()},
            "set-up": steps_key(_toolchain_stage(toolchain, [fetch.from_anywhere for fetch in wheels.values()])),
            **({"files": folder.identity} if folder else {}),
        },
        stages=_toolchain_stage(toolchain, list(wheels.values())),
        target="toolchain",
        locked=base is not None and all(fetch.locked for fetch in wheels.values()),
        files={"toolchain/files": folder} if folder else {},
        warnings=tuple(folder.warnings if folder else ()),
        hosts=(
            *([DefaultHost.BASE_APT] if toolchain.apt or toolchain.apt_newer or repositories else []),
            *([DefaultHost.PACKAGE_INDEX] if toolchain.conda else []),  # for conda's installer
            *(url for repository in repositories for url in (repository.url, repository.key)),
            *(host for fetch in wheels.values() for host in fetch.hosts),
        ),
    )


def _toolchain_stage(toolchain: Toolchain, wheels: list[Fetch]) -> str:
    stage = render("toolchain", toolchain=toolchain, wheels=wheels)
    return stage + render("off-path", folders=toolchain.off_path) if toolchain.off_path else stage


def build_tools_artefact(resolution: Resolution, toolchain: Artefact) -> Artefact:
    settings = resolution.cell.toolchain
    packages = packages_of(resolution, TOOLS_SLOT)
    ccache = resolution.fetch(CCACHE_SLOT) if settings.ccache else None
    return Artefact(
        name="build-tools",
        kind="tools",
        inputs={
            "toolchain": toolchain.key,
            "packages": packages.identity,
            "ccache": ccache.identity if ccache else "from apt",
            "set-up": steps_key(render("build-tools", toolchain=settings, ccache=ccache and ccache.from_anywhere)),
        },
        stages=render("build-tools", toolchain=settings, ccache=ccache),
        target="build-tools",
        locked=toolchain.locked and packages.locked and (ccache is None or ccache.locked),
        needs=(toolchain.name,),
        files={**packages.under("build-tools")},
        hosts=(DefaultHost.BASE_APT, *packages.hosts, *(ccache.hosts if ccache else ())),
    )


def runtime_artefact(resolution: Resolution, toolchain: Artefact) -> Artefact | None:
    """None where the toolchain has no kernel files to leave out."""
    cell = resolution.cell
    if not cell.toolchain.kernel_folders:
        return None
    stages = render("runtime", toolchain=cell.toolchain, archs=cell.archs)
    return Artefact(
        name="runtime",
        kind="runtime",
        inputs={
            "toolchain": toolchain.key,
            "archs": " ".join(cell.archs),
            "set-up": steps_key(render("runtime", toolchain=cell.toolchain, archs=[])),
        },
        stages=stages,
        target="runtime",
        locked=toolchain.locked,
        needs=(toolchain.name,),
    )
