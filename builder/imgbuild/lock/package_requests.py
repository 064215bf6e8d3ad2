"""The sets of Python packages that follow from a cell's sources."""

from collections.abc import Iterable, Set
from typing import TYPE_CHECKING

from imgbuild.matrix.requirements import name_of, specifier
from imgbuild.sources.base import Metadata
from imgbuild.sources.python import PythonPackages
from imgbuild.versions import as_version

if TYPE_CHECKING:
    from imgbuild.lock.resolution import Resolution

# setuptools and wheel are there for the Python packages that publish no wheel.
_BUILD_TOOLS = ("packaging", "setuptools", "uv>=0.9.8", "wheel")


class PackageRequests:
    def __init__(self, known: "Resolution") -> None:
        self._known = known
        self._cell = known.cell

    def of_tools(self) -> PythonPackages:
        return PythonPackages(python=self._cell.pins["python"], requirements=_BUILD_TOOLS)

    def of_image(self) -> PythonPackages:
        cell = self._cell
        provided = self._provided(cell.held | cell.built)
        from_index = {name: component for name, component in cell.components.items() if not component.is_built}
        pinned = [cell.distribution(name) + specifier(cell.pins[name]) for name in from_index]
        declared = [text for component in from_index.values() for text in component.requires]
        indexes = {package: url for package, url in cell.stack.indexes.items() if package not in provided}
        return PythonPackages(
            python=cell.pins["python"],
            requirements=tuple(sorted({*pinned, *declared, *cell.stack.pip, *indexes})),
            provided=provided,
            in_base=self._rest_of_base(provided),
            no_deps=tuple(cell.distribution(name) for name, component in from_index.items() if component.no_deps),
            overrides=self._overrides,
            leave_out=cell.left_out,
            indexes=indexes,
            cutoff=cell.stack.cutoff,
            takes_own_builds=True,
            extras_on_offer={cell.distribution(name): self._known.needs.on_offer(name) for name in cell.built},
        )

    def of_build(self, name: str) -> PythonPackages:
        """Depends only on the components that the build requires, so that moving any other leaves its key alone."""
        cell, build = self._cell, self._cell.components[name].build
        held, siblings = self._provided(cell.held), self._provided(self._known.needs.to_build(name))
        from_index = self._known.needs.from_the_index_to_build(name)
        of_siblings = {name_of(text) for sibling in siblings.values() for text in sibling.requires}
        requirements = self._build_requirements(name, held.keys() | siblings.keys())
        named = set(map(name_of, requirements))
        indexes = {
            one: url for one, url in cell.stack.indexes.items() if one in (named | of_siblings) - siblings.keys()
        }
        # What the image does without, a component that is installed for the build does without too.
        leave_out = of_siblings & {*cell.left_out, cell.distribution(name)} - named
        leave_out |= {*build.leave_out, *(out for part in cell.held.values() for out in part.leave_out)}
        if build.compiles == "nothing" and not siblings:  # it imports no torch, and so needs none of torch's needs
            held = {package: Metadata(version=found.version) for package, found in held.items()}
        return PythonPackages(
            python=cell.pins["python"],
            requirements=tuple(sorted(requirements | (indexes.keys() - named))),
            provided=held | siblings,
            in_base=self._rest_of_base(held | siblings),
            no_deps=tuple(cell.distribution(other) for other in from_index if cell.components[other].no_deps),
            overrides=self._overrides if siblings else {},
            leave_out=tuple(sorted(leave_out)),
            indexes=indexes,
            cutoff=cell.stack.cutoff,
        )

    def _provided(self, components: Iterable[str]) -> dict[str, Metadata]:
        def as_installed(name: str) -> Metadata:
            found = self._known.metadata(name)
            return Metadata(
                version=found.version, requires=self._known.needs.requirements(name), constraints=found.constraints
            )

        return {self._cell.distribution(name): as_installed(name) for name in components}

    def _rest_of_base(self, provided: dict[str, Metadata]) -> dict[str, str]:
        return {
            name: version
            for name, version in self._known.in_base.items()
            if name not in provided and as_version(version)
        }

    def _build_requirements(self, name: str, provided: Set[str]) -> set[str]:
        """The stack's own copy of a package, such as its torch, is the one to build with, whichever is asked for."""
        cell, build = self._cell, self._cell.components[name].build
        pinned = {
            cell.distribution(other): specifier(self._known.versions().get(other, cell.pins[other]))
            for other in self._known.needs.from_the_index_to_build(name)
        }
        ours = {*pinned, *map(cell.distribution, self._known.needs.to_build(name))}
        stated = [
            text
            for text in self._known.metadata(name).build_requires
            if name_of(text) not in {*provided, *build.leave_out}
        ]
        others = {text for text in (*stated, *build.requires) if name_of(text) not in ours}
        return others | {package + limit for package, limit in pinned.items()}

    @property
    def _overrides(self) -> dict[str, str]:
        return {name: specifier(pin) for name, pin in self._cell.overrides.items()}
