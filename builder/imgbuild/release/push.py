"""Publishes an image under its immutable tag, with what is known of it."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from rich.filesize import decimal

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
from imgbuild.registry.look_ups import look_up
from imgbuild.release.evidence import Published, find_published, require_published, smoke_kind
from imgbuild.release.naming import oci_labels, release_tag
from imgbuild.release.sbom import sbom
from imgbuild.release.snapshots import contents_of
from imgbuild.reports.base import ChecksReport
from imgbuild.reports.images import SmokeResults
from imgbuild.reports.releases import PushReport

_LARGE_LAYER_BYTES = 10**10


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
    earlier = None if Repository(reference, site).is_new() else find_published(reference, site)
    audit = _passed_audit(earlier) or audit_image(engine, name).checks
    if earlier is None:
        _upload(engine, site, image, reference, oci_labels(manifest, tag) | dict(labels), progress)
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


def large_layers(engine: Engine, name: str) -> list[str]:
    """A warning for each. Its packed size, which is what counts, is known only once it has been sent."""
    return [
        f"a layer of {decimal(step.size)} before packing may be too much for a registry: GHCR allows 10 GB and ten "
        f"minutes. The toolchain's `layers` divides it. It was made by: {' '.join(step.command.split())[-80:]}"
        for step in engine.images.history(engine.images.require(name))
        if step.size > _LARGE_LAYER_BYTES
    ]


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
            remedy="Name that image here, or test this one with `imgbuild smoke` or `imgbuild export --as tests`.",
        )
    if results.only:
        cause = f"holds the results of only {', '.join(results.only)}"
        raise UsageError(cause, place=str(path), remedy="Run the tests again, and name no check.")
    return results


def _upload(
    engine: Engine, site: Site, image: ImageInfo, reference: str, labels: Mapping[str, str], progress: OnProgress
) -> None:
    names = image.names
    if not names:
        raise UsageError(f"{image.id} has no name", remedy="Give it one with `docker tag`.")
    # An image built on top of ours inherits its manifest and key. Ours ends with one label, or LABEL, ENTRYPOINT, CMD.
    last, _, third_last, *_ = (step.command for step in engine.images.history(image))
    if not (last.startswith("LABEL imgbuild.last-layer=") or third_last.startswith("LABEL imgbuild.stack=")):
        raise UsageError(
            f"{names[0]} was changed after `imgbuild build`",
            remedy="Move the change to the stack's `dockerfile`, or use `docker push`.",
        )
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
        engine.transfers.push(reference, partial(look_up, engine.transfers, site), progress)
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
