"""What a cell needs resolved, each under the name of its slot in the lock."""

from collections.abc import Iterator

from imgbuild.digests import digest
from imgbuild.lock.format import LockModel, Metadata
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.component import Component
from imgbuild.matrix.layers import fill
from imgbuild.matrix.selection import specifier

CCACHE_SLOT = "build-tools/ccache"
TOOLS_SLOT = "build-tools/python"


class _Want(LockModel):
    @property
    def request(self) -> str:
        return digest([type(self).__name__, self.as_json()])[:16]


class Reading(LockModel):
    """How to learn a source's version and requirements without running it."""

    folder: str = "."
    version_file: str | None = None
    version_from_tags: bool = False
    requirement_files: tuple[str, ...] = ()


class GitWant(_Want):
    repository: str
    pin: str
    submodules: tuple[str, ...] | None = None
    reading: Reading | None = None


class UrlWant(_Want):
    url: str
    reading: Reading | None = None


class IndexWant(_Want):
    package: str
    specifier: str
    python: str
    sdist: bool | None = None  # None takes either
    index: str | None = None
    cutoff: str | None = None
    reading: Reading | None = None


class ImageWant(_Want):
    reference: str
    python: str | None = None  # the interpreter whose packages to list, in a prebuilt base


class ClosureWant(_Want):
    python: str
    requirements: tuple[str, ...]
    provided: dict[str, Metadata] = {}  # installed from elsewhere; only their requirements are resolved
    in_base: dict[str, str] = {}  # kept at these versions unless something needs another
    no_deps: tuple[str, ...] = ()  # from the index, but without their requirements
    overrides: dict[str, str] = {}
    leave_out: tuple[str, ...] = ()
    indexes: dict[str, str] = {}
    cutoff: str | None = None


SourceWant = GitWant | UrlWant | IndexWant | ImageWant
Want = SourceWant | ClosureWant


def arch_slot(cell: Cell, slot: str) -> str:
    return f"{slot}@{'+'.join(cell.archs)}" if cell.varies_by_arch else slot


def held_slot(name: str) -> str:
    return f"toolchain/{name}"


def cherry_pick_slot(name: str, ref: str) -> str:
    return f"{name}/cherry-picks/{ref}"


def reading_of(component: Component) -> Reading:
    return Reading(
        folder=component.build.folder,
        version_file=component.version_file,
        version_from_tags=any("${version}" in value for value in component.build.env.values()),
        requirement_files=component.requirement_files,
    )


def source_wants(cell: Cell) -> dict[str, SourceWant]:
    toolchain = cell.toolchain
    python = f"{toolchain.prefix}/bin/python" if toolchain.prebuilt else None
    wants: dict[str, SourceWant] = {arch_slot(cell, "base"): ImageWant(reference=cell.pins["base"], python=python)}
    if toolchain.ccache:
        wants[CCACHE_SLOT] = UrlWant(url=toolchain.ccache)
    wants |= toolchain_wheels(cell)
    for name, component in cell.built.items():
        if want := _own_source(cell, name, component):
            wants[name] = want
        wants |= {slot: want for _, slot, want in inputs_of(cell, name)}
        for patch in component.patches:
            if patch.cherry_pick and component.git:
                wants[cherry_pick_slot(name, patch.cherry_pick)] = GitWant(
                    repository=component.git, pin=patch.cherry_pick, submodules=()
                )
    return wants


def toolchain_wheels(cell: Cell) -> dict[str, UrlWant | IndexWant]:
    """By slot. A pin that is no wheel's name, with no index to take it from, is the base's or apt's to supply."""
    toolchain = cell.toolchain
    wants: dict[str, UrlWant | IndexWant] = {}
    for name, pin in toolchain.pins.items():
        if pin.endswith(".whl"):
            url = pin if "://" in pin else f"{(toolchain.wheel_folder or '').rstrip('/')}/{pin.replace('+', '%2B')}"
            wants[held_slot(name)] = UrlWant(url=url, reading=Reading())
        elif toolchain.index and name in cell.held:
            wants[held_slot(name)] = IndexWant(
                package=cell.distribution(name),
                specifier=specifier(pin),
                sdist=bool(cell.held[name].sdist),
                python=cell.pins["python"],
                index=toolchain.index,
                reading=Reading(),
            )
    return wants


def inputs_of(cell: Cell, name: str) -> Iterator[tuple[str, str, GitWant | UrlWant]]:
    """Each download of a component's inputs, with the input's name and the slot."""
    for input_name, source in sorted(cell.components[name].inputs.items()):
        slot = f"{name}/inputs/{input_name}"
        if source.git and source.ref:
            yield input_name, slot, GitWant(repository=source.git, pin=source.ref, submodules=())
        elif source.url and "${arch}" in source.url:
            for arch in cell.archs:
                if arch in (source.archs or cell.archs):
                    yield input_name, f"{slot}@{arch}", UrlWant(url=fill(source.url, {"arch": arch}))
        elif source.url:
            yield input_name, slot, UrlWant(url=source.url)
        elif source.component and source.component in cell.built:
            # The component's own slot, so that the two cannot be at different commits of a branch.
            own = _own_source(cell, source.component, cell.built[source.component])
            assert isinstance(own, GitWant)
            yield input_name, source.component, own
        elif source.component and (repository := cell.everything[source.component].git):
            yield input_name, slot, GitWant(repository=repository, pin=cell.pins[source.component], submodules=())


def _own_source(cell: Cell, name: str, component: Component) -> GitWant | UrlWant | IndexWant | None:
    pin, reading = cell.pins[name], reading_of(component)
    if component.git:
        submodules = None if component.submodules is None else tuple(sorted(component.submodules))
        return GitWant(repository=component.git, pin=pin, submodules=submodules, reading=reading)
    if "://" in (url := component.wheel or component.sdist or ""):
        return UrlWant(url=url, reading=reading)
    if component.sdist:
        exact = specifier(pin).startswith("==")
        return IndexWant(
            package=component.sdist,
            specifier=specifier(pin),
            sdist=True,
            python=cell.pins["python"],
            index=cell.stack.indexes.get(component.sdist),
            cutoff=None if exact else cell.stack.cutoff,
            reading=reading,
        )
    return None
