"""One cell of the matrix: a stack on one toolchain, for one list of archs."""

from dataclasses import dataclass, field
from typing import Any, Literal

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from imgbuild.credentials import is_secret
from imgbuild.matrix.component import Component, Probe
from imgbuild.matrix.fragment import Instruction
from imgbuild.matrix.schema import Layer, Stack, Toolchain

ANY_VERSION = "any"


@dataclass(frozen=True)
class LooseEnd:
    """A probe's module, a required check, or an inherited required check that the cell has lost."""

    kind: Literal["module", "check", "removed"]
    name: str
    place: str
    nearest: str | None


@dataclass(frozen=True)
class Written:
    """A cell's merged definitions before validation. Each text in them knows its file and line."""

    stack: Layer
    toolchain: Layer
    components: dict[str, Layer]
    has_chosen_archs: bool  # on the command line


@dataclass(frozen=True)
class Cell:
    name: str
    lineage: tuple[str, ...]  # its own name, then the stacks that it extends
    stack: Stack
    toolchain_name: str
    toolchain: Toolchain
    toolchains_on_offer: tuple[str, ...]
    toolchain_in_tag: bool
    archs: tuple[str, ...]
    varies_by_arch: bool  # whether the base or the Python packages depend on the archs
    sourced_by_arch: frozenset[str]  # the components whose sources or requirements do
    pins: dict[str, str]  # the toolchain's and the stack's
    places: dict[str, str]  # where each pin was written
    set_pins: frozenset[str]  # those changed on the command line
    held: dict[str, Component]  # what the toolchain holds
    components: dict[str, Component]  # what the stack adds
    has_earlier_recipes: bool  # those of an earlier release, because the lock was made for them
    replaced: dict[str, "Cell"]  # the components to which --set gives another source, each with the cell as it was
    written: Written = field(compare=False, repr=False)
    last_layer: tuple[Instruction, ...]
    overrides: dict[str, str] = field(default_factory=dict)  # a pin for each package, whatever others ask of it
    left_out: tuple[str, ...] = ()  # packages that stay out, whoever asks for them
    declared: dict[str, Component] = field(default_factory=dict)  # those with `for_versions`, before that is applied
    own_requests: dict[str, SpecifierSet] = field(default_factory=dict)  # the packages that the stack insists on
    from_packages: frozenset[str] = frozenset()  # the components that the lock has made of Python packages
    loose_ends: tuple[LooseEnd, ...] = ()  # for the rules to judge

    @property
    def asks_as_first_release(self) -> bool:
        """For that release's locks, which have no extras, constraints, builds on components or whole pull requests."""
        return self.has_earlier_recipes

    @property
    def label(self) -> str:
        return f"{self.name}/{self.toolchain_name}"

    @property
    def default_tag(self) -> str:
        toolchain = [self.toolchain_name] if self.toolchain_in_tag else []
        return f"imgbuild/{self.name}:{'-'.join([*self.archs, *toolchain])}"

    @property
    def lineage_labels(self) -> list[str]:
        return [f"{stack}/{self.toolchain_name}" for stack in self.lineage]

    @property
    def arguments(self) -> str:
        """What names this cell to a command."""
        return f"{self.name} --toolchain {self.toolchain_name} --arch {','.join(self.archs)}"

    @property
    def built(self) -> dict[str, Component]:
        return {name: component for name, component in self.components.items() if component.is_built}

    @property
    def everything(self) -> dict[str, Component]:
        return self.held | self.components

    @property
    def reads_folders(self) -> bool:
        return bool(self.toolchain.files or self.last_layer) or any(
            component.path for component in self.components.values()
        )

    @property
    def launch_env(self) -> dict[str, str | None]:
        """Without the keys, which no image may hold."""
        return {name: value for name, value in self.gathered("launch_env").items() if name not in self.launch_secrets}

    @property
    def launch_secrets(self) -> tuple[str, ...]:
        return tuple(name for name, value in self.gathered("launch_env").items() if value and is_secret(name, value))

    @property
    def probes(self) -> dict[str, Probe]:
        probes: dict[str, Probe] = self.gathered("probes")
        return {name: probe for name, probe in probes.items() if self.pins.keys() >= set(probe.only_with)}

    def distribution(self, name: str) -> str:
        return self.everything[name].distribution or canonicalize_name(name)

    def upstream(self, name: str) -> tuple[str | None, str]:
        """The repository and pin for which a component's cherry-picks were chosen."""
        cell = self.replaced.get(name, self)
        return cell.everything[name].git, cell.pins[name]

    def gathered(self, field: str) -> dict[str, Any]:
        """A mapping that components and the stack both have, such as `env`. The stack has the last word."""
        parts = [*self.everything.values(), self.stack]
        return dict(sorted({key: value for part in parts for key, value in getattr(part, field).items()}.items()))

    def united(self, field: str) -> list[str]:
        """A list that components and the stack both have, such as `apt`."""
        return sorted({item for part in (*self.everything.values(), self.stack) for item in getattr(part, field)})
