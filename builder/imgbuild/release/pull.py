"""Pulls a released image for an arch: one of the catalogue's, or any in a registry."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from imgbuild.engine import registry, store
from imgbuild.engine.client import require_image
from imgbuild.errors import UsageError, unknown
from imgbuild.network.site import Site
from imgbuild.references import checked_reference, mirrored_reference, split_tag
from imgbuild.registry.client import Repository, version_of
from imgbuild.release.catalogue import Released, find_released, released_images

_ARCHS_LABEL = "imgbuild.archs"


@dataclass(frozen=True)
class Wanted:
    reference: str
    archs: tuple[str, ...]
    released: Released | None = None

    def warnings(self) -> list[str]:
        if not (image := self.released):
            return []
        deprecation = [f"{image.name} is deprecated; its successor is {image.successor}"] if image.successor else []
        return [*deprecation, *(f"{image.name}: {issue}" for issue in image.known_issues)]


@dataclass(frozen=True)
class Pulled:
    image: str  # its name in the engine
    digest: str
    archs: tuple[str, ...]  # empty where nothing states them
    warnings: tuple[str, ...]


def choose(name: str, archs: tuple[str, ...]) -> Wanted:
    if released := find_released(name, archs):
        return Wanted(released.ref, archs, released)
    if "/" not in name:
        error = unknown("image", name, {image.name for image in released_images()})
        error.remedy += " Any other image is named in full: REGISTRY/REPOSITORY:TAG."
        raise error
    return Wanted(checked_reference(name, place="NAME"), archs)


def pull_image(wanted: Wanted, site: Site, progress: registry.Progress) -> Pulled:
    reference, digest = _locate(wanted, site)
    remote = mirrored_reference(reference, site)
    if wanted.archs and not wanted.released:
        # Refuses before the download. Where only the engine can reach the registry, the refusal comes after it.
        with suppress(registry.RegistryError):
            repository = Repository(remote, site)
            if found := repository.manifest(digest):
                _stated_archs(repository.image_config(found).get("config", {}).get("Labels") or {}, wanted)
    registry.pull(remote, progress)
    archs = wanted.released.archs if wanted.released else _stated_archs(require_image(remote).labels, wanted)
    if "@" in reference:
        reference = remote  # a digest cannot be given another name
    elif remote != reference:
        store.tag(remote, reference)
        store.remove(remote)
    return Pulled(reference, digest, archs, _doubts(wanted, digest, archs))


def _locate(wanted: Wanted, site: Site) -> tuple[str, str]:
    """The reference and its digest. A tag that is missing may stand for one for each arch, as TAG-ARCH."""
    candidates = [wanted.reference]
    if wanted.archs and not wanted.released and "@" not in wanted.reference:
        candidates.append("-".join([f"{split_tag(wanted.reference)[0]}:{version_of(wanted.reference)}", *wanted.archs]))
    remotes = [mirrored_reference(reference, site) for reference in candidates]
    for reference, remote in zip(candidates, remotes, strict=True):
        if digest := registry.digest_of(remote):
            return reference, digest
    raise UsageError(f"there is no image {' or '.join(remotes)}", remedy="Check its name and tag, and --arch.")


def _stated_archs(labels: Mapping[str, str], wanted: Wanted) -> tuple[str, ...]:
    archs = tuple(filter(None, labels.get(_ARCHS_LABEL, "").split(";")))
    if archs and (lacking := sorted(set(wanted.archs) - set(archs))):
        raise UsageError(
            f"{wanted.reference} has no code for {', '.join(lacking)}, only for {', '.join(archs)}",
            remedy="Choose another tag, or build the stack for that arch.",
        )
    return archs


def _doubts(wanted: Wanted, digest: str, archs: tuple[str, ...]) -> tuple[str, ...]:
    known = wanted.released
    if known and known.digest not in (None, digest) and not known.moves:
        return (f"its digest is not the catalogue's {known.digest} (source: {known.digest_source})",)
    if wanted.archs and not archs:
        return (f"it does not state its archs; `imgbuild audit --arch {','.join(wanted.archs)}` finds them",)
    return ()
