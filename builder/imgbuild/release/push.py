"""Publishes an image under its immutable tag, with what is known of it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from docker.models.images import Image

from imgbuild.audit.image import audit_image
from imgbuild.checks import Check, failures
from imgbuild.digests import digest
from imgbuild.engine import containers, registry, store
from imgbuild.engine.buildx import Buildx, Request, local_builder
from imgbuild.engine.client import history_of, keeps_provenance, require_image, size_of
from imgbuild.engine.progress import Event
from imgbuild.errors import FailedError, UsageError
from imgbuild.files import DOCKERFILES
from imgbuild.network.site import Site
from imgbuild.registry.client import Repository
from imgbuild.release.evidence import Published, find_published, require_published, smoke_kind
from imgbuild.release.naming import oci_labels, release_tag
from imgbuild.release.records import Contents, Results, SmokeResults
from imgbuild.release.sbom import sbom
from imgbuild.release.snapshots import environment_of


@dataclass(frozen=True)
class Pushed:
    image: str  # REPOSITORY:TAG
    digest: str
    uploaded: bool  # False where the tag was there already
    provenance: bool
    attached: list[str]  # empty where the tag holds another assembly of the same key
    size: int
    checks: list[Check]  # the audit's


def push_image(
    name: str,
    repository: str,
    site: Site,
    *,
    labels: Mapping[str, str],
    smoke_reports: Sequence[Path],
    progress: registry.Progress,
) -> Pushed:
    image = require_image(name)
    manifest, inputs = containers.read_manifest(str(image.id)), image.labels.get("imgbuild.inputs")
    if manifest is None or inputs is None:
        raise UsageError(f"`imgbuild build` did not make {name}", remedy="Use `docker push` for other images.")
    smoke = [_smoke_results(path, image) for path in smoke_reports]
    tag = release_tag(manifest, digest(json.loads(inputs)))
    reference = f"{repository}:{tag}"
    Repository(reference, site).ensure_exists()
    earlier = find_published(reference, site)
    audit = _passed_audit(earlier) or audit_image(name).checks
    if earlier is None:
        _upload(image, reference, oci_labels(manifest, tag) | dict(labels), progress)
    published = earlier or require_published(reference, site)

    documents = {
        "contents": Contents(manifest=manifest, env=environment_of(image), size=size_of(image)),
        "audit": Results(checks=audit),
        **{smoke_kind(arch): results for results in smoke for arch in results.gpu_archs or (None,)},
    }
    attached = []
    if _is_same(published, image):
        published.attach("sbom", sbom(manifest, repository, published.image.digest))
        for kind, document in documents.items():
            published.attach(kind, document)
        attached = ["sbom", *documents]
    elif smoke:
        raise FailedError(
            f"{reference} holds another assembly of this image, so these smoke results are not its own",
            remedy=f"Pull {published.reference}, test that, and push it with its results.",
        )
    return Pushed(
        reference, published.image.digest, not earlier, _has_provenance(published), attached, size_of(image), audit
    )


def _passed_audit(published: Published | None) -> list[Check]:
    """Spares a GPU node the audit, when it only adds its smoke results."""
    results = published.record("audit", Results) if published else None
    return results.checks if results and not failures(results.checks) else []


def _smoke_results(path: Path, image: Image) -> SmokeResults:
    results = SmokeResults.parse(path.read_bytes(), place=str(path))
    if results.image_id != image.id:
        raise UsageError(
            f"holds the results of another image, {results.image_id}",
            place=str(path),
            remedy="Run `imgbuild smoke` on this one.",
        )
    return results


def _upload(image: Image, reference: str, labels: Mapping[str, str], progress: registry.Progress) -> None:
    names = [*image.tags, *(image.attrs.get("RepoDigests") or ())]
    if not names:
        raise UsageError(f"{image.id} has no name", remedy="Give it one with `docker tag`.")
    # An image built on top of ours inherits its manifest and key. Ours ends with LABEL, ENTRYPOINT and CMD.
    if not history_of(image)[2]["CreatedBy"].startswith("LABEL imgbuild.stack="):
        raise UsageError(f"{names[0]} was changed after `imgbuild build`", remedy="Use `docker push` for it.")
    request = Request(
        DOCKERFILES / "label",
        "labelled",
        reference,
        args={"IMAGE": names[0]},
        labels=labels,
        provenance=keeps_provenance(),
    )
    events: list[Event] = []
    if not Buildx().build(local_builder(), request, events.append):
        raise FailedError(f"cannot label {names[0]}: {' '.join(event.text for event in events[-3:])}")
    try:
        registry.push(reference, reference, progress)
    finally:
        store.remove(reference)


def _has_provenance(published: Published) -> bool:
    entries = published.image.json().get("manifests", ())
    return any(one.get("annotations", {}).get("vnd.docker.reference.type") == "attestation-manifest" for one in entries)


def _is_same(published: Published, image: Image) -> bool:
    """But for labels. One key can be assembled into different bytes, because apt's packages are not locked."""
    config = published.repository.image_config(published.image)
    same_layers = config["rootfs"]["diff_ids"] == image.attrs["RootFS"]["Layers"]
    return bool(same_layers and config["config"].get("Env") == image.attrs["Config"].get("Env"))
