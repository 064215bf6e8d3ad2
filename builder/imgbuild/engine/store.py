"""Artefacts by name and key: in the engine, and in a registry that a team shares."""

import json
import uuid
from dataclasses import dataclass

from docker.errors import APIError

from imgbuild.digests import digest
from imgbuild.engine import registry
from imgbuild.engine.client import connect, engine_errors, find_image
from imgbuild.errors import FailedError
from imgbuild.references import split_tag

_LOCAL_REPOSITORY = "imgbuild-artefact"
_PREVIEW_REPOSITORY = "imgbuild-preview"
_INPUTS_LABEL = "imgbuild.inputs"


@dataclass(frozen=True)
class Stored:
    reference: str
    name: str
    key: str
    inputs: dict[str, str]
    created: int


def labels(inputs: dict[str, str]) -> dict[str, str]:
    return {_INPUTS_LABEL: json.dumps(inputs, sort_keys=True)}


def local_reference(name: str, key: str) -> str:
    return remote_reference(_LOCAL_REPOSITORY, name, key)


def remote_reference(store: str, name: str, key: str) -> str:
    return f"{store}:{name}-{key}"


def local_artefacts() -> list[Stored]:
    """Those that are what their names say, the newest first."""
    with engine_errors("list images"):
        images = connect().api.images(name=_LOCAL_REPOSITORY)
    found = []
    for image in images:
        inputs = _inputs(image["Labels"])
        for reference in image["RepoTags"] or ():
            name, _, key = reference.removeprefix(f"{_LOCAL_REPOSITORY}:").rpartition("-")
            if reference == local_reference(name, digest(inputs)):
                found.append(Stored(reference, name, key, inputs, image["Created"]))
    return sorted(found, key=lambda stored: -stored.created)


def new_preview_reference() -> str:
    """For an unfinished image, which the build that makes it removes again."""
    return f"{_PREVIEW_REPOSITORY}:{uuid.uuid4().hex}"


def local_previews() -> list[Stored]:
    """Those of running builds, and those that a killed build has left."""
    with engine_errors("list images"):
        images = connect().api.images(name=_PREVIEW_REPOSITORY)
    return [
        Stored(reference, "preview", reference.rpartition(":")[2], {}, image["Created"])
        for image in images
        for reference in image["RepoTags"] or ()
        if reference.startswith(f"{_PREVIEW_REPOSITORY}:")
    ]


def pull(store: str, name: str, key: str) -> None:
    """The artefact gets its local name only once its label is known to match its key."""
    remote = remote_reference(store, name, key)
    registry.pull(remote)
    image = find_image(remote)
    try:
        if image is None or digest(_inputs(image.labels)) != key:
            raise FailedError(f"{remote} is not what its key says")
        tag(remote, local_reference(name, key))
    finally:
        remove(remote)


def push(store: str, name: str, key: str) -> None:
    registry.push(local_reference(name, key), remote_reference(store, name, key))


def tag(image: str, reference: str) -> None:
    repository, version = split_tag(reference)
    with engine_errors(f"tag {reference}"):
        connect().api.tag(image, repository, version)


def remove(reference: str) -> bool:
    """False if it is in use. An image with another name keeps that name."""
    with engine_errors(f"remove {reference}"):
        try:
            connect().api.remove_image(reference, noprune=True)
        except APIError as error:
            if error.status_code not in (404, 409):
                raise
            return False
    return True


def _inputs(image_labels: dict[str, str] | None) -> dict[str, str]:
    try:
        inputs = json.loads((image_labels or {}).get(_INPUTS_LABEL, "{}"))
    except json.JSONDecodeError:
        return {}
    return inputs if isinstance(inputs, dict) else {}
