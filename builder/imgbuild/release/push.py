"""Publishes an image under its immutable tag, with what is known of it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from imgbuild.audit.image import audit_image
from imgbuild.checks import Check, failures
from imgbuild.digests import digest
from imgbuild.engine.artefacts import INPUTS_LABEL
from imgbuild.engine.buildx import BuildRequest
from imgbuild.engine.engine import Engine
from imgbuild.engine.images import ImageInfo, parse_variables
from imgbuild.engine.progress import Event
from imgbuild.engine.transfers import OnProgress
from imgbuild.errors import FailedError, UsageError
from imgbuild.files import DOCKERFILES
from imgbuild.network.site import Site
from imgbuild.registry.client import Repository
from imgbuild.release.evidence import Published, find_published, require_published, smoke_kind
from imgbuild.release.naming import oci_labels, release_tag
from imgbuild.release.sbom import sbom
from imgbuild.release.snapshots import contents_of
from imgbuild.reports.base import ChecksReport
from imgbuild.reports.images import SmokeResults
from imgbuild.reports.releases import PushReport


def push_image(
    name: str,
    repository: str,
    engine: Engine,
    site: Site,
    *,
    labels: Mapping[str, str],
    smoke_reports: Sequence[Path],
    progress: OnProgress,
) -> PushReport:
    image = engine.images.require(name)
    manifest, inputs = engine.containers.read_manifest(image.id), image.labels.get(INPUTS_LABEL)
    if manifest is None or inputs is None:
        raise UsageError(f"`imgbuild build` did not make {name}", remedy="Use `docker push` for other images.")
    smoke = [_smoke_results(path, image) for path in smoke_reports]
    tag = release_tag(manifest, digest(json.loads(inputs)))
    reference = f"{repository}:{tag}"
    Repository(reference, site).ensure_exists()
    earlier = find_published(reference, site)
    audit = _passed_audit(earlier) or audit_image(engine, name).checks
    if earlier is None:
        _upload(engine, image, reference, oci_labels(manifest, tag) | dict(labels), progress)
    published = earlier or require_published(reference, site)

    contents = contents_of(engine, image, manifest)
    documents = {
        "contents": contents,
        "audit": ChecksReport(checks=audit),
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
    return PushReport(
        image=reference,
        digest=published.image.digest,
        uploaded=not earlier,
        provenance=_has_provenance(published),
        attached=attached,
        size=contents.size,
        checks=audit,
    )


def _passed_audit(published: Published | None) -> list[Check]:
    """Spares a GPU node the audit, when it only adds its smoke results."""
    results = published.record("audit", ChecksReport) if published else None
    return results.checks if results and not failures(results.checks) else []


def _smoke_results(path: Path, image: ImageInfo) -> SmokeResults:
    results = SmokeResults.parse(path.read_bytes(), place=str(path))
    if results.image_id != image.id:
        raise UsageError(
            f"holds the results of another image, {results.image_id}",
            place=str(path),
            remedy="Run `imgbuild smoke` on this one.",
        )
    return results


def _upload(engine: Engine, image: ImageInfo, reference: str, labels: Mapping[str, str], progress: OnProgress) -> None:
    names = image.names
    if not names:
        raise UsageError(f"{image.id} has no name", remedy="Give it one with `docker tag`.")
    # An image built on top of ours inherits its manifest and key. Ours ends with LABEL, ENTRYPOINT and CMD.
    if not engine.images.history(image)[2].command.startswith("LABEL imgbuild.stack="):
        raise UsageError(f"{names[0]} was changed after `imgbuild build`", remedy="Use `docker push` for it.")
    request = BuildRequest(
        DOCKERFILES / "label",
        "labelled",
        reference,
        args={"IMAGE": names[0]},
        labels=labels,
        provenance=engine.info().keeps_provenance,
    )
    events: list[Event] = []
    if not engine.buildx.build(engine.buildx.local_builder(), request, events.append):
        raise FailedError(f"cannot label {names[0]}: {' '.join(event.text for event in events[-3:])}")
    try:
        engine.transfers.push(reference, progress)
    finally:
        engine.images.remove(reference)


def _has_provenance(published: Published) -> bool:
    notes = (entry.annotations or {} for entry in published.repository.parsed(published.image).manifests or ())
    return any(note.get("vnd.docker.reference.type") == "attestation-manifest" for note in notes)


def _is_same(published: Published, image: ImageInfo) -> bool:
    """Whether the two differ only in labels. One key can give different bytes, since apt is not locked."""
    found = published.repository.image_config(published.image)
    if not (found.rootfs and found.config):
        return False
    return found.rootfs.diff_ids == image.layers and parse_variables(found.config.variables) == image.variables
