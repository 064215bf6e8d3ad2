"""Pulls a released image for an arch: one of the catalogue's, or any in a registry."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from imgbuild.engine.engine import Engine
from imgbuild.engine.transfers import OnProgress, RegistryError
from imgbuild.errors import UsageError, unknown
from imgbuild.network.site import Site
from imgbuild.references import checked_reference, mirrored_reference, split_tag, version_of
from imgbuild.registry.client import Repository
from imgbuild.registry.look_ups import look_up
from imgbuild.release.catalogue import Released, find_released, released_images
from imgbuild.reports.releases import PullReport

_ARCHS_LABEL = "imgbuild.archs"


@dataclass(frozen=True)
class ChosenImage:
    reference: str
    archs: tuple[str, ...]
    released: Released | None = None

    def warnings(self) -> list[str]:
        if not (image := self.released):
            return []
        deprecation = [f"{image.name} is deprecated; its successor is {image.successor}"] if image.successor else []
        return [*deprecation, *(f"{image.name}: {issue}" for issue in image.known_issues)]


def choose(name: str, archs: tuple[str, ...]) -> ChosenImage:
    if released := find_released(name, archs):
        return ChosenImage(released.ref, archs, released)
    if "/" not in name:
        error = unknown("image", name, {image.name for image in released_images()})
        error.remedy += " Any other image is named in full: REGISTRY/REPOSITORY:TAG."
        raise error
    return ChosenImage(checked_reference(name, place="NAME"), archs)


def pull_image(chosen: ChosenImage, engine: Engine, site: Site, progress: OnProgress) -> PullReport:
    reference, digest = _locate(chosen, engine, site)
    remote = mirrored_reference(reference, site)
    if chosen.archs and not chosen.released:
        # Refuses before the download. Where only the engine can reach the registry, the refusal comes after it.
        with suppress(RegistryError):
            repository = Repository(remote, site)
            if found := repository.manifest(digest):
                _stated_archs(repository.image_config(found).labels, chosen)
    engine.transfers.pull(remote, progress)
    archs = chosen.released.archs if chosen.released else _stated_archs(engine.images.require(remote).labels, chosen)
    if "@" in reference:
        reference = remote  # a digest cannot be given another name
    elif remote != reference:
        engine.images.tag(remote, reference)
        engine.images.remove(remote)
    warnings = [*chosen.warnings(), *_doubts(chosen, digest, archs)]
    return PullReport(image=reference, digest=digest, archs=archs, warnings=warnings)


def _locate(chosen: ChosenImage, engine: Engine, site: Site) -> tuple[str, str]:
    """The reference and its digest. A tag that is missing may stand for one for each arch, as TAG-ARCH."""
    candidates = [chosen.reference]
    if chosen.archs and not chosen.released and "@" not in chosen.reference:
        candidates.append("-".join([f"{split_tag(chosen.reference)[0]}:{version_of(chosen.reference)}", *chosen.archs]))
    remotes = [mirrored_reference(reference, site) for reference in candidates]
    for reference, remote in zip(candidates, remotes, strict=True):
        if digest := look_up(engine.transfers, site, remote):
            return reference, digest
    raise UsageError(f"there is no image {' or '.join(remotes)}", remedy="Check its name and tag, and --arch.")


def _stated_archs(labels: Mapping[str, str], chosen: ChosenImage) -> tuple[str, ...]:
    archs = tuple(filter(None, labels.get(_ARCHS_LABEL, "").split(";")))
    if archs and (lacking := sorted(set(chosen.archs) - set(archs))):
        raise UsageError(
            f"{chosen.reference} has no code for {', '.join(lacking)}, only for {', '.join(archs)}",
            remedy="Choose another tag, or build the stack for that arch.",
        )
    return archs


def _doubts(chosen: ChosenImage, digest: str, archs: tuple[str, ...]) -> tuple[str, ...]:
    known = chosen.released
    if known and known.digest not in (None, digest) and not known.moves:
        return (f"its digest is not the catalogue's {known.digest} (source: {known.digest_source})",)
    if chosen.archs and not archs:
        return (f"it does not state its archs; `imgbuild audit --arch {','.join(chosen.archs)}` finds them",)
    return ()
