"""Generated kernels: which there are, which a stack wants, and which are compiled together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from imgbuild.documents.models import Model
from imgbuild.matrix import values as v

EVERY_KERNEL = "all"
_OWN_CHOICE = "custom"
_AXES = ("types", "head_sizes", "features")


class Batches(Model):
    """Generated HIP sources that may be compiled together. Those in a folder must share their flags and library."""

    family: v.Expression
    """Matches the start of a source's name. Sources for which it matches the same text are one family."""
    size: PositiveInt = 16
    """The most sources in one batch."""
    private: tuple[v.Variable, ...] = ()
    """Names that each source defines for itself alone, besides its type aliases."""


class KernelChoice(Model):
    """What it does not list is as in the choice that it extends."""

    extends: v.Name = EVERY_KERNEL
    """One of the generator's `choices`."""
    types: Annotated[tuple[v.Name, ...], Field(min_length=1)] | None = None
    head_sizes: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] | None = None
    features: tuple[v.Name, ...] | None = None


def name_as_choice(value: Any) -> Any:
    return {"extends": value} if isinstance(value, str) else value


NamedOrOwnChoice = Annotated[KernelChoice, BeforeValidator(name_as_choice)]


class Premise(Model):
    """Something that must be so in the `callers`."""

    each: v.Expression
    """Must match somewhere."""
    has: v.Expression
    """Must be found in each of those matches."""


class Counted(Model):
    count: NonNegativeInt
    """For each type and head size."""
    features: tuple[v.Name, ...] = ()
    """Those sources are written if all of these are chosen."""


class Census(Model):
    """How many sources the generator of one release writes. `plan` has no source at hand, so it goes by this."""

    version: v.VersionText
    total: PositiveInt
    """With the unreachable ones."""
    always: NonNegativeInt = 0
    """Whatever is chosen."""
    each: tuple[Counted, ...]


@dataclass(frozen=True)
class Kernels:
    """A choice, in full."""

    name: str
    types: tuple[str, ...]
    head_sizes: tuple[int, ...]
    features: tuple[str, ...]

    def __str__(self) -> str:
        lists = (f"{axis}: {', '.join(map(str, getattr(self, axis))) or 'none'}" for axis in _AXES)
        return f"{self.name} ({'; '.join(lists)})"

    @property
    def words(self) -> set[str]:
        """As they stand in the names of kernels."""
        return {*self.types, *(f"d{size}" for size in self.head_sizes), *self.features}


class Generator(Model):
    """Composable Kernel's generator of attention kernels, which the component's build runs."""

    script: v.SourcePath
    callers: v.SourcePath
    """A pattern for the files that call the kernels."""
    dispatch: v.Expression
    """Matches each such call. It gives a negative number if there is no kernel."""
    choices: dict[v.Name, KernelChoice]
    """`all` lists what there is to choose from."""
    unreachable: dict[v.NamePattern, tuple[Premise, ...]] = {}
    """Kernels that are never called, and why. They are left out for as long as the source bears that out."""
    census: Census | None = None

    @model_validator(mode="after")
    def _has_sound_choices(self) -> "Generator":
        if any(getattr(self.choices.get(EVERY_KERNEL), axis, None) is None for axis in _AXES):
            raise ValueError(f"choices.{EVERY_KERNEL} must list {', '.join(_AXES)}")
        for choice in self.choices.values():
            self.resolve(choice)
        return self

    def resolve(self, choice: KernelChoice) -> Kernels:
        layers, lists = list(self._lineage(choice)), {}
        for axis in _AXES:
            values = {*next(listed for layer in layers if (listed := getattr(layer, axis)) is not None)}
            if unknown := values - {*(offered := getattr(layers[-1], axis))}:
                raise ValueError(f"{min(unknown)} is none of its kernels' {axis}: {', '.join(map(str, offered))}")
            lists[axis] = tuple(sorted(values))
        is_own = any(getattr(choice, axis) is not None for axis in _AXES)
        return Kernels(_OWN_CHOICE if is_own else choice.extends, **lists)

    def not_chosen(self, kernels: Kernels) -> list[str]:
        """Patterns for the names of the kernels that it leaves out."""
        return [f"*_{word}_*" for word in sorted(self.resolve(KernelChoice()).words - kernels.words)]

    def sources(self, kernels: Kernels) -> int:
        assert self.census
        each = sum(counted.count for counted in self.census.each if {*counted.features} <= {*kernels.features})
        return self.census.always + each * len(kernels.types) * len(kernels.head_sizes)

    def _lineage(self, choice: KernelChoice) -> Iterator[KernelChoice]:
        """It ends with `all`."""
        seen: list[str] = []
        yield choice
        while EVERY_KERNEL not in seen:
            if choice.extends in seen:
                raise ValueError(f"the kernel choice {choice.extends} extends itself")
            if choice.extends not in self.choices:
                raise ValueError(f"'{choice.extends}' is none of its kernel choices: {', '.join(sorted(self.choices))}")
            seen.append(choice.extends)
            yield (choice := self.choices[choice.extends])
