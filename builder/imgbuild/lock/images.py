"""Resolves a base image to a digest, and lists the Python packages of a prebuilt one."""

import json

from packaging.utils import canonicalize_name

from imgbuild.engine import containers, registry
from imgbuild.engine.client import find_image, layers_digest
from imgbuild.errors import HostError, UsageError
from imgbuild.lock.format import ImageEntry
from imgbuild.lock.requests import ImageWant
from imgbuild.network.site import Site
from imgbuild.references import mirrored_reference, with_digest

# Reversed, so that the copy which Python would import wins.
_LIST_PACKAGES = (
    "import importlib.metadata as m, json;"
    "print(json.dumps({d.name: d.version for d in reversed(list(m.distributions())) if d.name}))"
)


def resolve_image(want: ImageWant, site: Site, *, place: str) -> ImageEntry:
    """Asks the registry first. An image that only the engine has is locked by its layers."""
    remote = mirrored_reference(want.reference, site)
    try:
        digest, trouble = registry.digest_of(remote), None
    except HostError as error:
        if isinstance(error, registry.RegistryError) and error.busy:
            raise  # it has the image; the engine's copy may be old, and nobody else's
        digest, trouble = None, error
    local = find_image(want.reference) if digest is None else None
    if digest:
        usable = with_digest(remote, digest)
    elif local:
        usable, digest = want.reference, layers_digest(local)
    else:
        raise trouble or UsageError(f"there is no image {remote}", place=place, remedy="Check its name and tag.")
    holds = _packages_in(usable, want.python, place) if want.python else {}
    return ImageEntry(
        kind="image", request=want.request, pin=want.reference, digest=digest, local=bool(local), holds=holds
    )


def is_stale(entry: ImageEntry) -> bool:
    """Whether the engine now has other bytes under the name of a base that no registry has."""
    image = find_image(entry.pin) if entry.local else None
    return image is not None and layers_digest(image) != entry.digest


def _packages_in(image: str, python: str, place: str) -> dict[str, str]:
    if find_image(image) is None:
        registry.pull(image)
    with containers.running(image) as container:
        done = containers.execute(container, [python, "-c", _LIST_PACKAGES])
    if done.exit_code:
        raise UsageError(f"{image} has no working {python}", place=place, remedy="Set the toolchain's `prefix`.")
    return {canonicalize_name(name): version for name, version in json.loads(done.stdout).items()}
