"""What is known of a cell's sources and Python packages, from the lock and the source folders."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from packaging.version import Version

from imgbuild.checks import Check
from imgbuild.lock.format import Section
from imgbuild.lock.needs import Needs
from imgbuild.lock.own_builds import with_own_builds
from imgbuild.lock.package_requests import PackageRequests
from imgbuild.lock.requests import base_source, fetched_sources, in_cell, metadata_files_of
from imgbuild.lock.slots import BASE_SLOT, IMAGE_SLOT, TOOLS_SLOT, Slot, held_slot
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.own_requests import at_versions
from imgbuild.matrix.requirements import specifier
from imgbuild.sources.base import Fetch, FetchedSource, Metadata, Source
from imgbuild.sources.file import FileEntry
from imgbuild.sources.folder.source import FolderSource
from imgbuild.sources.git import GitEntry
from imgbuild.sources.image import ImageEntry
from imgbuild.sources.index import IndexSource
from imgbuild.sources.python import PackagesEntry, PythonPackages
from imgbuild.sources.tag_versions import is_counted_from_tag
from imgbuild.versions import NO_TAG, as_version


@dataclass
class Resolution:
    cell: Cell
    entries: Section = field(default_factory=dict)
    usual_versions: dict[str, str] = field(default_factory=dict)  # of the sources that --set has replaced
    image_request: PythonPackages | None = None  # as it was, if some of those packages have become components since

    @cached_property
    def fetched(self) -> dict[Slot, FetchedSource]:
        return fetched_sources(self.cell)

    @cached_property
    def sources(self) -> dict[Slot, Source]:
        return {self.base_slot: base_source(self.cell), **self.fetched}

    @cached_property
    def needs(self) -> Needs:
        """Only for use once the sources have their entries."""
        return Needs(self.cell, self.metadata)

    @property
    def missing(self) -> list[Slot]:
        return [slot for slot in (*self.sources, *self.package_slots()) if slot not in self.entries]

    @property
    def section(self) -> Section:
        """The entries as a lock stores them."""
        return {self.stored_slot(slot): entry for slot, entry in self.entries.items()}

    def stored_slot(self, slot: Slot) -> Slot:
        """With the cell's archs, if another arch would ask for something else in this slot."""
        return slot.for_archs(*self.cell.archs) if slot.pin in self.cell.sourced_by_arch and not slot.archs else slot

    @property
    def base(self) -> ImageEntry | None:
        entry = self.entries.get(self.base_slot)
        return entry if isinstance(entry, ImageEntry) else None

    @property
    def in_base(self) -> dict[str, str]:
        return self.base.holds if self.base else {}

    @property
    def base_slot(self) -> Slot:
        return in_cell(self.cell, BASE_SLOT)

    @property
    def image_slot(self) -> Slot:
        return in_cell(self.cell, IMAGE_SLOT)

    def build_slot(self, name: str) -> Slot:
        return in_cell(self.cell, Slot(name, "build-requirements"))

    def fetch(self, slot: Slot) -> Fetch:
        return self.fetched[slot].fetch(self.entries.get(slot))

    def packages(self, slot: Slot) -> PackagesEntry | None:
        entry = self.entries.get(slot)
        return entry.without(entry.own_builds) if isinstance(entry, PackagesEntry) else None

    def settle_versions(self) -> None:
        """Once the sources have their entries, each component gets the settings for its version."""
        if self.cell.declared:
            self.cell = at_versions(self.cell, self.versions_of_declared())
            vars(self).pop("needs", None)

    def versions_of_declared(self) -> dict[str, str]:
        found = {name: self.metadata(name).version for name in self.cell.declared}
        return {name: version for name, version in found.items() if version and not version.startswith(NO_TAG)}

    def with_own_builds(self) -> "Resolution | None":
        """For the cell with the components that the image's packages call for, if there are any."""
        entry = self.entries.get(self.image_slot)
        if not (isinstance(entry, PackagesEntry) and entry.own_builds) or self.image_request:
            return None
        cell, request = with_own_builds(self.cell, entry), self.packages_request(self.image_slot)
        return Resolution(cell, dict(self.entries), self.usual_versions, request)

    def package_slots(self) -> dict[Slot, list[Slot]]:
        """The slots that hold Python packages, each with the slots that must be locked before it."""

        def of(components: Iterable[str]) -> list[Slot]:
            slots = [self.base_slot, *map(held_slot, self.cell.held), *map(Slot, components)]
            return [slot for slot in slots if slot in self.sources]

        first, last = {}, {}
        for name, component in self.cell.built.items():
            sources = of([name, *self.needs.to_build(name)])
            if self.needs.from_the_index_to_build(name):  # it gets the versions that the image gets
                last[self.build_slot(name)] = [*sources, self.image_slot]
            elif not component.wheel:
                first[self.build_slot(name)] = sources
        return {**first, TOOLS_SLOT: [], self.image_slot: of(self.cell.built), **last}

    def packages_request(self, slot: Slot) -> PythonPackages:
        requests = PackageRequests(self)
        if slot == TOOLS_SLOT:
            return requests.of_tools()
        return (self.image_request or requests.of_image()) if slot == self.image_slot else requests.of_build(slot.owner)

    def metadata(self, name: str) -> Metadata:
        """What the lock or the source folder says of a component, joined with what the matrix declares."""
        cell, component = self.cell, self.cell.everything[name]
        entry = self.entries.get(held_slot(name) if name in cell.held else Slot(name))
        found = Metadata(extras={})
        if isinstance(entry, GitEntry | FileEntry) and entry.metadata:
            found = entry.metadata
        elif name in self._of_folders:
            found = self._of_folders[name]
        version, stated = found.version, component.version
        if name in cell.replaced and metadata_files_of(component).version_from_tags:
            stated = self.usual_versions.get(name, stated)  # a fork or a shallow clone may lack the tags
        if name in cell.held:
            version = version or self.in_base.get(cell.distribution(name))
        elif stated and component.is_built and _is_weaker(version, stated):
            version = stated
        if not version and not component.git:
            version = as_version(cell.pins[name])
        if component.no_deps:
            found = Metadata(build_requires=found.build_requires, extras=found.extras)
        elif cell.asks_as_first_release:
            found = Metadata(requires=found.requires, build_requires=found.build_requires)
        requires = tuple(sorted({*component.requires, *found.requires, *found.editable}))
        return found.model_copy(update={"version": version, "requires": requires})

    def index_source(self, name: str) -> IndexSource:
        """A component that is installed from the index, as a source that `check --online` can probe."""
        cell, package = self.cell, self.cell.distribution(name)
        return IndexSource(
            package=package,
            specifier=specifier(cell.pins[name]),
            python=cell.pins["python"],
            index=cell.stack.indexes.get(package),
            cutoff=cell.stack.cutoff,
        )

    def versions(self) -> dict[str, str]:
        """The version of each component that has a known one."""
        closure = self.packages(self.image_slot)
        known = {}
        for name in self.cell.everything:
            package = closure.packages.get(self.cell.distribution(name)) if closure else None
            known[name] = package.version if package else self.metadata(name).version
        return {name: version for name, version in known.items() if version}

    def best_known_version(self, name: str) -> str | None:
        """Before it is locked, its pin may tell."""
        from imgbuild.matrix.known_versions import version_of_pin

        return self.versions().get(name) or version_of_pin(self.cell, name)

    def check_rules(self, waive: tuple[str, ...] = ()) -> list[Check]:
        from imgbuild.matrix.known_versions import Locked
        from imgbuild.matrix.rules import check_rules

        packages = self.entries.get(self.image_slot)
        own = {name: self.entries.get(Slot(name)) for name in self.cell.built}
        commits = {name: (entry.commit, entry.date) for name, entry in own.items() if isinstance(entry, GitEntry)}
        locked = Locked(packages.versions if isinstance(packages, PackagesEntry) else {}, self.in_base, commits)
        return check_rules(self.cell, versions=self.versions(), waive=waive, locked=locked)

    @cached_property
    def _of_folders(self) -> dict[str, Metadata]:
        return {
            name: FolderSource(one.path, is_checkout=name in self.cell.replaced).metadata(metadata_files_of(one))
            for name, one in self.cell.built.items()
            if one.path
        }


def _is_weaker(found: str | None, stated: str) -> bool:
    """Whether the matrix's `version` wins: the source has none, or only a count of commits since an older tag."""
    return found is None or (is_counted_from_tag(found) and Version(found) < Version(stated))
