"""What is known of a cell's sources, and the sets of Python packages that follow from them."""

from dataclasses import dataclass, field
from functools import cached_property

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from imgbuild.lock.format import ClosureEntry, FileEntry, GitEntry, ImageEntry, Metadata, Section
from imgbuild.lock.metadata import folder_metadata, is_counted_from_tag
from imgbuild.lock.requests import (
    TOOLS_SLOT,
    ClosureWant,
    IndexWant,
    SourceWant,
    arch_slot,
    held_slot,
    reading_of,
    source_wants,
)
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.component import Component
from imgbuild.matrix.selection import specifier

# setuptools and wheel build those packages of the closure that publish no wheel.
_BUILD_TOOLS = ("packaging", "setuptools", "uv>=0.9.8", "wheel")


def name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


@dataclass
class Resolution:
    cell: Cell
    entries: Section = field(default_factory=dict)

    @cached_property
    def sources(self) -> dict[str, SourceWant]:
        return source_wants(self.cell)

    @property
    def missing(self) -> list[str]:
        return [slot for slot in (*self.sources, *self.closure_slots()) if slot not in self.entries]

    @property
    def base(self) -> ImageEntry | None:
        entry = self.entries.get(arch_slot(self.cell, "base"))
        return entry if isinstance(entry, ImageEntry) else None

    @property
    def in_base(self) -> dict[str, str]:
        return self.base.holds if self.base else {}

    def closure(self, slot: str) -> ClosureEntry | None:
        entry = self.entries.get(slot)
        return entry if isinstance(entry, ClosureEntry) else None

    def build_slot(self, name: str) -> str:
        return arch_slot(self.cell, f"{name}/build-requirements")

    @property
    def image_slot(self) -> str:
        return arch_slot(self.cell, "image/python")

    def closure_slots(self) -> dict[str, list[str]]:
        """Each with the sources that must be locked before it."""
        shared = [arch_slot(self.cell, "base"), *map(held_slot, self.cell.held)]
        compiled = [name for name, component in self.cell.built.items() if not component.wheel]
        needs = {self.build_slot(name): [*shared, name] for name in compiled}
        needs |= {TOOLS_SLOT: [], self.image_slot: [*shared, *self.cell.built]}
        return {slot: [source for source in sources if source in self.sources] for slot, sources in needs.items()}

    def closure_want(self, slot: str) -> ClosureWant:
        if slot == TOOLS_SLOT:
            return ClosureWant(python=self.cell.pins["python"], requirements=_BUILD_TOOLS)
        return self._image_want() if slot == self.image_slot else self._build_want(slot.partition("/")[0])

    def metadata(self, name: str) -> Metadata:
        """As far as it is known, with what the component itself declares."""
        cell, component = self.cell, self.cell.everything[name]
        entry = self.entries.get(held_slot(name) if name in cell.held else name)
        found = Metadata()
        if isinstance(entry, GitEntry | FileEntry) and entry.metadata:
            found = entry.metadata
        elif component.path and name in cell.built:
            found = folder_metadata(component.path, reading_of(component))
        version = found.version
        if name in cell.held:
            version = version or self.in_base.get(cell.distribution(name))
        elif component.version and component.is_built and _gives_way(version, component.version):
            version = component.version
        if not version and not component.git:
            version = _as_version(cell.pins[name])
        requires = {*component.requires, *(() if component.no_deps else found.requires)}
        return Metadata(version=version, requires=tuple(sorted(requires)), build_requires=found.build_requires)

    def index_want(self, name: str) -> IndexWant:
        """For asking whether the index has a component that is taken from it."""
        cell, package = self.cell, self.cell.distribution(name)
        return IndexWant(
            package=package,
            specifier=specifier(cell.pins[name]),
            python=cell.pins["python"],
            index=cell.stack.indexes.get(package),
            cutoff=cell.stack.cutoff,
        )

    def versions(self) -> dict[str, str]:
        """By pin, where known."""
        closure = self.closure(self.image_slot)
        known = {}
        for name in self.cell.everything:
            package = closure.packages.get(self.cell.distribution(name)) if closure else None
            known[name] = package.version if package else self.metadata(name).version
        return {name: version for name, version in known.items() if version}

    def _provided(self, components: dict[str, Component]) -> dict[str, Metadata]:
        return {
            self.cell.distribution(name): self.metadata(name).model_copy(update={"build_requires": ()})
            for name in components
        }

    def _rest_of_base(self, provided: dict[str, Metadata]) -> dict[str, str]:
        return {
            name: version for name, version in self.in_base.items() if name not in provided and _as_version(version)
        }

    def _build_want(self, name: str) -> ClosureWant:
        """Depends on no other component of the stack, so that moving one leaves the others' keys alone."""
        cell, build = self.cell, self.cell.components[name].build
        held = self._provided(cell.held)
        # The toolchain's torch is the one to build against, whichever the source asks for.
        ignored = {*held, *build.leave_out}
        stated = [text for text in self.metadata(name).build_requires if name_of(text) not in ignored]
        requirements = tuple(sorted({*stated, *build.requires}))
        imports_torch = build.compiles != "nothing"
        return ClosureWant(
            python=cell.pins["python"],
            requirements=requirements,
            provided=held if imports_torch else {key: Metadata(version=found.version) for key, found in held.items()},
            in_base=self._rest_of_base(held),
            leave_out=tuple(
                sorted({*build.leave_out, *(out for part in cell.held.values() for out in part.leave_out)})
            ),
            indexes={
                package: url for package, url in cell.stack.indexes.items() if package in map(name_of, requirements)
            },
            cutoff=cell.stack.cutoff,
        )

    def _image_want(self) -> ClosureWant:
        cell = self.cell
        provided = self._provided(cell.held | cell.built)
        from_index = {name: component for name, component in cell.components.items() if not component.is_built}
        pinned = [cell.distribution(name) + specifier(cell.pins[name]) for name in from_index]
        declared = [text for component in from_index.values() for text in component.requires]
        indexes = {package: url for package, url in cell.stack.indexes.items() if package not in provided}
        return ClosureWant(
            python=cell.pins["python"],
            requirements=tuple(sorted({*pinned, *declared, *cell.stack.pip, *indexes})),
            provided=provided,
            in_base=self._rest_of_base(provided),
            no_deps=tuple(cell.distribution(name) for name, component in from_index.items() if component.no_deps),
            overrides={name: specifier(override.version) for name, override in cell.gathered("overrides").items()},
            leave_out=tuple(cell.united("leave_out")),
            indexes=indexes,
            cutoff=cell.stack.cutoff,
        )


def _gives_way(found: str | None, stated: str) -> bool:
    """Whether nothing was found, or only a count of commits since an older tag."""
    return found is None or (is_counted_from_tag(found) and Version(found) < Version(stated))


def _as_version(text: str) -> str | None:
    try:
        return str(Version(text))
    except InvalidVersion:
        return None
