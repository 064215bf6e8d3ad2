"""Artefacts by name and key: in the engine, and in a registry that a team shares."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass

from imgbuild.digests import digest
from imgbuild.engine.images import Images
from imgbuild.engine.transfers import Transfers
from imgbuild.errors import FailedError

INPUTS_LABEL = "imgbuild.inputs"

_LOCAL_REPOSITORY = "imgbuild-artefact"
_PREVIEW_REPOSITORY = "imgbuild-preview"


@dataclass(frozen=True)
class StoredArtefact:
    reference: str
    name: str
    key: str
    inputs: dict[str, str]


def labels_for(inputs: dict[str, str]) -> dict[str, str]:
    return {INPUTS_LABEL: json.dumps(inputs, sort_keys=True)}


def local_reference(name: str, key: str) -> str:
    return remote_reference(_LOCAL_REPOSITORY, name, key)


def remote_reference(store: str, name: str, key: str) -> str:
    return f"{store}:{name}-{key}"


def new_preview_reference() -> str:
    """For an unfinished image, which the build that makes it removes again."""
    return f"{_PREVIEW_REPOSITORY}:{uuid.uuid4().hex}"


class Artefacts:
    def __init__(self, images: Images, transfers: Transfers) -> None:
        self._images = images
        self._transfers = transfers

    def local(self) -> list[StoredArtefact]:
        """The newest come first. An image whose label does not hash to the key in its name is left out."""
        found = []
        for image in sorted(self._images.summaries(_LOCAL_REPOSITORY), key=lambda image: -image.created):
            inputs = _inputs(image.labels)
            for reference in image.tags:
                name, _, key = reference.removeprefix(f"{_LOCAL_REPOSITORY}:").rpartition("-")
                if reference == local_reference(name, digest(inputs)):
                    found.append(StoredArtefact(reference, name, key, inputs))
        return found

    def previews(self) -> list[str]:
        """The unfinished images of running builds, and any that a killed build has left."""
        tags = (tag for image in self._images.summaries(_PREVIEW_REPOSITORY) for tag in image.tags)
        return [tag for tag in tags if tag.startswith(f"{_PREVIEW_REPOSITORY}:")]

    def is_in_store(self, store: str, name: str, key: str) -> bool:
        return self._transfers.digest_of(remote_reference(store, name, key)) is not None

    def pull(self, store: str, name: str, key: str) -> None:
        """The artefact gets its local name only once its label is known to match its key."""
        self._transfers.pull(remote := remote_reference(store, name, key))
        try:
            image = self._images.find(remote)
            if image is None or digest(_inputs(image.labels)) != key:
                raise FailedError(f"{remote} is not what its key says")
            self._images.tag(remote, local_reference(name, key))
        finally:
            self._images.remove(remote)

    def push(self, store: str, name: str, key: str) -> None:
        self._images.tag(local_reference(name, key), remote := remote_reference(store, name, key))
        try:
            self._transfers.push(remote)
        finally:
            self._images.remove(remote)

    def remove(self, name: str, key: str) -> None:
        self._images.remove(local_reference(name, key))


def _inputs(labels: Mapping[str, str]) -> dict[str, str]:
    try:
        inputs = json.loads(labels.get(INPUTS_LABEL, "{}"))
    except json.JSONDecodeError:
        return {}
    return inputs if isinstance(inputs, dict) else {}
