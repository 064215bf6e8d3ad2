"""Artefacts by name and key: in the engine, and in a registry that a team shares."""

import json
import os
import re
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imgbuild.digests import digest
from imgbuild.engine.images import Images
from imgbuild.engine.transfers import LookUp, Transfers
from imgbuild.errors import FailedError

INPUTS_LABEL = "imgbuild.inputs"
REBUILDS_LABEL = "imgbuild.rebuilds"

# When --rebuild last replaced an artefact, and each of those that it was made from. In milliseconds, by name.
Rebuilds = dict[str, int]

_LOCAL_REPOSITORY = "imgbuild-artefact"
_PREVIEW_REPOSITORY = "imgbuild-preview"
_LONGEST_BUILD_SECONDS = 3 * 24 * 3600


@dataclass(frozen=True)
class StoredArtefact:
    reference: str
    name: str
    key: str
    inputs: dict[str, str]
    rebuilds: Rebuilds


def labels_for(inputs: dict[str, str], rebuilds: Rebuilds) -> dict[str, str]:
    return {INPUTS_LABEL: json.dumps(inputs, sort_keys=True), REBUILDS_LABEL: json.dumps(rebuilds, sort_keys=True)}


def rebuilds_in(labels: Mapping[str, str]) -> Rebuilds:
    return {name: moment for name, moment in _mapping(labels, REBUILDS_LABEL).items() if isinstance(moment, int)}


def local_reference(name: str, key: str) -> str:
    return remote_reference(_LOCAL_REPOSITORY, name, key)


def remote_reference(store: str, name: str, key: str) -> str:
    return f"{store}:{name}-{key}"


def new_preview_reference() -> str:
    """For an unfinished image, which the build that makes it removes again. It names that build's host and process."""
    return f"{_PREVIEW_REPOSITORY}:{_this_host()}-{os.getpid()}-{uuid.uuid4().hex}"


class Artefacts:
    def __init__(self, images: Images, transfers: Transfers) -> None:
        self._images = images
        self._transfers = transfers

    def local(self) -> list[StoredArtefact]:
        """The newest come first. An image whose label does not hash to the key in its name is left out."""
        found = []
        for image in sorted(self._images.summaries(_LOCAL_REPOSITORY), key=lambda image: -image.created):
            inputs = _mapping(image.labels, INPUTS_LABEL)
            for reference in image.tags:
                name, _, key = reference.removeprefix(f"{_LOCAL_REPOSITORY}:").rpartition("-")
                if reference == local_reference(name, digest(inputs)):
                    found.append(StoredArtefact(reference, name, key, inputs, rebuilds_in(image.labels)))
        return found

    def abandoned_previews(self) -> list[str]:
        """The unfinished images that killed builds have left."""
        tags = ((tag, image.created) for image in self._images.summaries(_PREVIEW_REPOSITORY) for tag in image.tags)
        return [tag for tag, made in tags if tag.startswith(f"{_PREVIEW_REPOSITORY}:") and _is_abandoned(tag, made)]

    def pull(self, store: str, name: str, key: str) -> None:
        """The artefact gets its local name only once its label is known to match its key."""
        self._transfers.pull(remote := remote_reference(store, name, key))
        try:
            image = self._images.find(remote)
            if image is None or digest(_mapping(image.labels, INPUTS_LABEL)) != key:
                raise FailedError(f"{remote} is not what its key says")
            self._images.tag(remote, local_reference(name, key))
        finally:
            self._images.remove(remote)

    def push(self, store: str, name: str, key: str, look_up: LookUp) -> None:
        self._images.tag(local_reference(name, key), remote := remote_reference(store, name, key))
        try:
            self._transfers.push(remote, look_up)
        finally:
            self._images.remove(remote)


def _mapping(labels: Mapping[str, str], name: str) -> dict[str, Any]:
    try:
        found = json.loads(labels.get(name, "{}"))
    except json.JSONDecodeError:
        return {}
    return found if isinstance(found, dict) else {}


def _this_host() -> str:
    return digest(os.uname().nodename)[:8]


def _is_abandoned(preview: str, made: float) -> bool:
    maker = re.search(r":(?P<host>\w{8})-(?P<process>\d+)-", preview)
    if maker and maker["host"] != _this_host():
        return made < time.time() - _LONGEST_BUILD_SECONDS
    return not (maker and Path("/proc", maker["process"]).exists())
