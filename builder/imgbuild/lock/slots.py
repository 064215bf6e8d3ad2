"""The places in a lock's section."""

import re
from typing import NamedTuple, Self

_WRITTEN = re.compile(r"(?P<owner>[^/]*?)(?:/(?P<role>.*?))?(?:@(?P<archs>gfx[\w+-]+))?", re.S)


class Slot(NamedTuple):
    """Written as OWNER[/ROLE][@ARCHS], such as `vllm`, `vllm/inputs/triton` or `image/python@gfx942+gfx950`."""

    owner: str  # a component, `base`, `toolchain`, `build-tools` or `image`
    role: str = ""  # empty for the owner's own source
    archs: tuple[str, ...] = ()  # empty where one entry serves every arch

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = _WRITTEN.fullmatch(text)
        assert parts, "the pattern takes any text"
        return cls(parts["owner"], parts["role"] or "", tuple(parts["archs"].split("+")) if parts["archs"] else ())

    def __str__(self) -> str:
        role, archs = f"/{self.role}" if self.role else "", f"@{'+'.join(self.archs)}" if self.archs else ""
        return self.owner + role + archs

    @property
    def pin(self) -> str:
        """The pin of the matrix that decides this slot."""
        return self.role if self.owner == "toolchain" else self.owner

    def for_archs(self, *archs: str) -> Self:
        return self._replace(archs=archs)


BASE_SLOT = Slot("base")
CCACHE_SLOT = Slot("build-tools", "ccache")
TOOLS_SLOT = Slot("build-tools", "python")
IMAGE_SLOT = Slot("image", "python")


def held_slot(name: str) -> Slot:
    """For a package that the toolchain holds."""
    return Slot("toolchain", name)


def cherry_pick_slot(component: str, ref: str) -> Slot:
    return Slot(component, f"cherry-picks/{ref}")
