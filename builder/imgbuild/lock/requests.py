"""The sources that a cell needs pinned, each in its slot."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from imgbuild.lock.slots import CCACHE_SLOT, Slot, cherry_pick_slot, held_slot
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.component import Component
from imgbuild.matrix.layers import fill
from imgbuild.matrix.requirements import specifier
from imgbuild.sources.base import FetchedSource, MetadataFiles
from imgbuild.sources.file import FileSource
from imgbuild.sources.git import GitSource
from imgbuild.sources.image import ImageSource
from imgbuild.sources.index import IndexSource


class Input(NamedTuple):
    """One download of a component's `inputs`."""

    name: str
    slot: Slot
    source: FetchedSource


def in_cell(cell: Cell, slot: Slot) -> Slot:
    """With the cell's archs, if its base or its Python packages depend on them."""
    return slot.for_archs(*cell.archs) if cell.varies_by_arch else slot


def metadata_files_of(component: Component) -> MetadataFiles:
    return MetadataFiles(
        folder=component.build.folder,
        version_file=component.version_file,
        version_from_tags=any("${version}" in value for value in component.build.env.values()),
        requirement_files=component.requirement_files,
    )


def base_source(cell: Cell) -> ImageSource:
    python = f"{cell.toolchain.prefix}/bin/python" if cell.toolchain.prebuilt else None
    return ImageSource(reference=cell.pins["base"], python=python)


def fetched_sources(cell: Cell) -> dict[Slot, FetchedSource]:
    sources: dict[Slot, FetchedSource] = {}
    if cell.toolchain.ccache:
        sources[CCACHE_SLOT] = FileSource(url=cell.toolchain.ccache)
    sources |= toolchain_wheels(cell)
    for name, component in cell.built.items():
        if source := _own_source(cell, name):
            sources[Slot(name)] = source
        sources |= {download.slot: download.source for download in inputs_of(cell, name)}
        repository, pin = cell.upstream(name)
        onto = [pin]
        for ref in (patch.cherry_pick for patch in component.patches):
            if ref and repository:
                is_whole = re.fullmatch(r"pr/\d+", ref) and not cell.asks_as_first_release
                pick = GitSource(repository=repository, pin=ref, submodules=(), onto=tuple(onto) if is_whole else ())
                sources[cherry_pick_slot(name, ref)] = pick
                onto.append(ref)
    return sources


def toolchain_wheels(cell: Cell) -> dict[Slot, FetchedSource]:
    """Those that a pin names as a file, or that come from the toolchain's index. The base or apt brings the rest."""
    toolchain = cell.toolchain
    wheels: dict[Slot, FetchedSource] = {}
    for name, pin in toolchain.pins.items():
        if pin.endswith(".whl"):
            url = pin if "://" in pin else f"{(toolchain.wheel_folder or '').rstrip('/')}/{pin.replace('+', '%2B')}"
            wheels[held_slot(name)] = FileSource(url=url, reading=MetadataFiles())
        elif toolchain.index and name in cell.held:
            wheels[held_slot(name)] = IndexSource(
                package=cell.distribution(name),
                specifier=specifier(pin),
                sdist=bool(cell.held[name].sdist),
                python=cell.pins["python"],
                index=toolchain.index,
                reading=MetadataFiles(),
            )
    return wheels


def inputs_of(cell: Cell, component: str) -> Iterator[Input]:
    for name, stated in sorted(cell.components[component].inputs.items()):
        slot = Slot(component, f"inputs/{name}")
        if stated.git and stated.ref:
            yield Input(name, slot, GitSource(repository=stated.git, pin=stated.ref, submodules=()))
        elif stated.url and "${arch}" in stated.url:
            for arch in cell.archs:
                if arch in (stated.archs or cell.archs):
                    yield Input(name, slot.for_archs(arch), FileSource(url=fill(stated.url, {"arch": arch})))
        elif stated.url:
            yield Input(name, slot, FileSource(url=stated.url))
        elif stated.component in cell.built and (own := _own_source(cell, stated.component)):
            # It shares that component's slot, so that the two cannot be at different commits of a branch.
            yield Input(name, Slot(stated.component), own)
        elif stated.component and (repository := cell.everything[stated.component].git):
            yield Input(name, slot, GitSource(repository=repository, pin=cell.pins[stated.component], submodules=()))


def _own_source(cell: Cell, name: str) -> FetchedSource | None:
    """None for a source that is a folder, which no lock pins."""
    component = cell.components[name]
    pin, reading = cell.pins[name], metadata_files_of(component)
    if component.git:
        submodules = None if component.submodules is None else tuple(sorted(component.submodules))
        return GitSource(repository=component.git, pin=pin, submodules=submodules, reading=reading)
    if "://" in (url := component.wheel or component.sdist or ""):
        return FileSource(url=url, reading=reading)
    if component.sdist:
        exact = specifier(pin).startswith("==")
        return IndexSource(
            package=component.sdist,
            specifier=specifier(pin),
            sdist=True,
            python=cell.pins["python"],
            index=cell.stack.indexes.get(component.sdist),
            cutoff=None if exact else cell.stack.cutoff,
            reading=reading,
        )
    return None
