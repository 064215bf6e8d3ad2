"""The images that others release, and which of them a name means."""

from collections.abc import Collection
from functools import cache
from typing import Literal

from pydantic import Field

from imgbuild.documents.models import Model, validate
from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.errors import UsageError
from imgbuild.files import DATA
from imgbuild.matrix import values as v
from imgbuild.references import full_reference, split_tag


class Released(Model):
    name: str
    ref: str
    archs: v.Archs
    versions: dict[str, str] = {}
    digest: str | None = Field(None, pattern=r"^sha256:[0-9a-f]{64}$")
    digest_source: Literal["publisher", "third-party"] | None = None
    """Who states the digest."""
    moves: bool = False
    """The tag gets new images, so the versions and the digest are those of one day."""
    successor: str | None = None
    """Set where it is deprecated."""
    known_issues: tuple[str, ...] = ()

    def answers_to(self, name: str) -> bool:
        family, version = split_tag(self.name)
        references = (self.ref, f"{split_tag(self.ref)[0]}:{version}")
        return name in (self.name, family) or full_reference(name) in map(full_reference, references)

    def runs_on(self, archs: Collection[str]) -> bool:
        return set(archs) <= set(self.archs)


class _Catalogue(Model):
    schema_version: Literal["1"] = Field(alias="schema")
    images: tuple[Released, ...]


@cache
def released_images() -> tuple[Released, ...]:
    path = DATA / "catalogue.yaml"
    return validate(_Catalogue, read_yaml(path), place=str(path)).images


def find_released(name: str, archs: Collection[str]) -> Released | None:
    """The newest image of that name for those archs. None if the catalogue does not know the name."""
    named = [image for image in released_images() if image.answers_to(name)]
    if not named:
        return None
    fitting = [image for image in named if image.runs_on(archs)]
    if not fitting:
        raise _lacking(named, name, archs)
    if len(tags := [image for image in fitting if image.name == fitting[0].name]) > 1:
        choices = " or ".join(f"--arch {image.archs[0]}" for image in tags)
        raise UsageError(f"{tags[0].name} has one image for each arch", remedy=f"Choose with {choices}.")
    return fitting[0]


def _lacking(named: list[Released], name: str, archs: Collection[str]) -> UsageError:
    relatives = (split_tag(named[0].name)[0], named[0].successor)
    others = [image for image in released_images() if split_tag(image.name)[0] in relatives and image.runs_on(archs)]
    has = " and ".join(dict.fromkeys("+".join(image.archs) for image in named))
    return UsageError(
        f"{name} has no image for {'+'.join(archs)}, only for {has}",
        remedy=f"{others[0].name} has one." if others else f"See `imgbuild list --arch {','.join(archs)}`.",
    )
