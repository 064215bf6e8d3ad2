"""A base image, which the lock pins by its digest. Of a prebuilt one it also lists the Python packages."""

import re
from typing import Annotated, Literal

from packaging.utils import canonicalize_name
from pydantic import Field

from imgbuild.errors import FailedError, HostError, UsageError
from imgbuild.matrix import values as v
from imgbuild.references import mirrored_reference, with_digest
from imgbuild.sources.base import Access, Host, LockEntry, Probed, Source, VersionText

# Reversed, so that the copy which Python would import wins.
_LIST_PACKAGES = (
    "import importlib.metadata as m, json;"
    "print(json.dumps({d.name: d.version for d in reversed(list(m.distributions())) if d.name}))"
)
_PLAIN = re.compile(r"[A-Za-z0-9][\w.-]* \w[\w.+!-]*", re.ASCII)


class ImageEntry(LockEntry):
    kind: Literal["image"]
    pin: str
    digest: Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
    local: bool = False  # no registry has it, and the digest is of its layers
    holds: dict[v.Distribution, VersionText] = {}

    def is_stale(self, access: Access) -> bool:
        """Whether the engine now has other bytes under the name of a base that no registry has."""
        image = access.engine.images.find(self.pin) if self.local else None
        return image is not None and image.layers_digest != self.digest


class ImageSource(Source):
    lock_name = "ImageWant"

    reference: str
    python: str | None = None  # the interpreter whose packages to list, in a prebuilt base

    def resolve(self, access: Access, *, place: str, keep: LockEntry | None = None) -> ImageEntry:
        """Asks the registry first. An image that only the engine has is locked by its layers."""
        from imgbuild.engine.transfers import RegistryError

        remote = mirrored_reference(self.reference, access.site)
        try:
            digest, trouble = access.engine.transfers.digest_of(remote), None
        except HostError as error:
            if isinstance(error, RegistryError) and error.busy:
                raise  # the registry does have the image, and the engine's copy may be out of date
            digest, trouble = None, error
        local = access.engine.images.find(self.reference) if digest is None else None
        if digest:
            usable = with_digest(remote, digest)
        elif local:
            usable, digest = self.reference, local.layers_digest
        else:
            raise trouble or UsageError(f"there is no image {remote}", place=place, remedy="Check its name and tag.")
        holds = _packages_in(usable, self.python, access, place) if self.python else {}
        return ImageEntry(
            kind="image", request=self.digest, pin=self.reference, digest=digest, local=bool(local), holds=holds
        )

    def probe(self, access: Access, locked: LockEntry | None) -> Probed:
        entry = locked if isinstance(locked, ImageEntry) else None
        if (entry is None or entry.local) and access.engine.images.find(self.reference):
            return Probed("the engine has it")
        reference = with_digest(self.reference, entry.digest) if entry else self.reference
        if digest := access.engine.transfers.digest_of(mirrored_reference(reference, access.site)):
            return Probed(digest)
        raise FailedError(f"there is no image {reference}")

    def hosts(self, locked: LockEntry | None = None) -> tuple[Host, ...]:
        """None, because only the engine talks to the registry, and it may have the image already."""
        return ()


def _packages_in(image: str, python: str, access: Access, place: str) -> dict[str, str]:
    if access.engine.images.find(image) is None:
        access.engine.transfers.pull(image)
    with access.engine.containers.running(image) as container:
        done = container.execute([python, "-c", _LIST_PACKAGES])
    if done.answer is None:
        raise UsageError(f"{image} has no working {python}", place=place, remedy="Set the toolchain's `prefix`.")
    # A damaged record in the base may state anything.
    usable = ((name, version) for name, version in done.answer.items() if _PLAIN.fullmatch(f"{name} {version or ''}"))
    return {canonicalize_name(name): version for name, version in usable}
