"""What a stack's built components need of one another, to run and to be built."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from graphlib import TopologicalSorter

from packaging.utils import canonicalize_name

from imgbuild.matrix.cell import Cell
from imgbuild.matrix.requirements import applies, name_of, of_extra, parsed
from imgbuild.sources.base import Metadata


class Needs:
    def __init__(self, cell: Cell, metadata: Callable[[str], Metadata]) -> None:
        self._cell = cell
        self._python = cell.pins["python"]
        self._metadata = {name: metadata(name) for name in cell.everything}
        self._by_distribution = {cell.distribution(name): name for name in cell.everything}

    @cached_property
    def extras(self) -> dict[str, set[str]]:
        """Those that the stack or its components ask of each built component."""
        cell = self._cell
        asked: dict[str, set[str]] = {}
        unread = [*cell.stack.pip, *(text for found in self._metadata.values() for text in found.requires)]
        unread += [text for name in cell.built for text in self.build_requirements(name)]
        while unread and not cell.asks_as_first_release:
            text = unread.pop()
            if "[" in text and (name := self._component(text)) in cell.built:
                new = set(map(canonicalize_name, parsed(text).extras)) - asked.setdefault(name, set())
                asked[name] |= new
                unread += [requirement for extra in new for requirement in self.on_offer(name).get(extra, ())]
        return asked

    @property
    def unread_extras(self) -> list[str]:
        """The components whose extras are needed, and were not read when they were locked."""
        return [name for name in self.extras if self._metadata[name].extras is None]

    def on_offer(self, name: str) -> dict[str, tuple[str, ...]]:
        """A component's extras, each with what it requires in this image."""
        stated = self._metadata[name].extras or {}
        return {extra: of_extra(requirements, self._python, extra) for extra, requirements in stated.items()}

    def requirements(self, name: str) -> tuple[str, ...]:
        """With those of the extras that are asked for."""
        of_extras = (text for extra in self.extras.get(name, ()) for text in self.on_offer(name).get(extra, ()))
        own = self._cell.distribution(name)
        return tuple(sorted({*self._metadata[name].requires, *(text for text in of_extras if name_of(text) != own)}))

    def build_requirements(self, name: str) -> list[str]:
        component = self._cell.components[name]
        stated = [
            text for text in self._metadata[name].build_requires if name_of(text) not in component.build.leave_out
        ]
        return [] if component.wheel else [*stated, *component.build.requires]

    def to_run(self, name: str) -> set[str]:
        """The built components among itself, those that it requires, and theirs."""
        return _reached([name], lambda one: self._components(self.requirements(one))) & self._cell.built.keys()

    def to_build(self, name: str) -> list[str]:
        """The built components that are installed for its build."""
        return sorted(self._wanted_for_build[name] - self.in_a_circle_with(name))

    def from_the_index_to_build(self, name: str) -> list[str]:
        """The stack's components from the index that its build requires."""
        named = () if self._cell.asks_as_first_release else self._components(self.build_requirements(name))
        return sorted(set(named) & self._cell.components.keys() - self._cell.built.keys())

    def in_a_circle_with(self, name: str) -> set[str]:
        """Those that its build wants, but that cannot be built before it."""
        wanted = self._wanted_for_build
        return {other for other in wanted[name] if name in _reached([other], wanted.__getitem__)}

    @property
    def build_order(self) -> list[str]:
        """By name, except that each comes after those that its build needs."""
        order = TopologicalSorter({name: self.to_build(name) for name in self._cell.built})
        order.prepare()
        names: list[str] = []
        while ready := sorted(order.get_ready()):
            names += ready
            order.done(*ready)
        return names

    @cached_property
    def _wanted_for_build(self) -> dict[str, set[str]]:
        def wanted(name: str) -> set[str]:
            stated = self._components(() if self._cell.asks_as_first_release else self.build_requirements(name))
            return {
                one for other in stated if other in self._cell.built and other != name for one in self.to_run(other)
            }

        return {name: wanted(name) - {name} for name in self._cell.built}

    def _components(self, requirements: Iterable[str]) -> list[str]:
        return list(filter(None, map(self._component, requirements)))

    def _component(self, requirement: str) -> str:
        """The component that meets a requirement. Empty if there is none, or if it is for another platform."""
        name = self._by_distribution.get(name_of(requirement), "")
        return name if name and applies(requirement, self._python) else ""


def _reached(starts: Collection[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    found, unread = set(starts), list(starts)
    while unread:
        new = set(following(unread.pop())) - found
        found |= new
        unread += new
    return found
