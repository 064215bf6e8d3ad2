"""The images that the engine holds."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from imgbuild.engine.connection import Connection, RefusedError
from imgbuild.errors import UsageError
from imgbuild.references import split_tag


@dataclass(frozen=True)
class ImageInfo:
    id: str
    names: tuple[str, ...]  # its tags, then its references by digest
    labels: dict[str, str]
    variables: dict[str, str]
    layers: tuple[str, ...]  # the digest of each, unpacked

    @property
    def layers_digest(self) -> str:
        """Unlike the ID, this is the same in both of Docker's image stores."""
        return "sha256:" + hashlib.sha256(" ".join(self.layers).encode()).hexdigest()


@dataclass(frozen=True)
class ImageSummary:
    id: str
    tags: tuple[str, ...]
    labels: dict[str, str]
    created: int
    size: int


@dataclass(frozen=True)
class HistoryStep:
    command: str
    comment: str
    size: int


def parse_variables(assignments: Iterable[str] | None) -> dict[str, str]:
    """From the `Env` list of an image's configuration."""
    return dict(assignment.partition("=")[::2] for assignment in assignments or ())


class Images:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def find(self, reference: str) -> ImageInfo | None:
        try:
            with self._connection.calling(f"inspect {reference}") as client:
                found = client.api.inspect_image(reference)
        except RefusedError as error:
            if error.status == 404:
                return None
            if error.status < 500:
                raise UsageError(f"'{reference}' is not an image name: {error.answer}") from error
            raise
        config = found.get("Config") or {}
        return ImageInfo(
            id=found["Id"],
            names=(*(found.get("RepoTags") or ()), *(found.get("RepoDigests") or ())),
            labels=config.get("Labels") or {},
            variables=parse_variables(config.get("Env")),
            layers=tuple(found["RootFS"].get("Layers") or ()),
        )

    def require(self, reference: str) -> ImageInfo:
        if (image := self.find(reference)) is None:
            raise UsageError(f"the engine has no image '{reference}'", remedy="Build or pull it first.")
        return image

    def summaries(self, repository: str | None = None) -> list[ImageSummary]:
        with self._connection.calling("list images") as client:
            found = client.api.images(name=repository)
        return [
            ImageSummary(one["Id"], tuple(one["RepoTags"] or ()), one["Labels"] or {}, one["Created"], one["Size"])
            for one in found
        ]

    def history(self, image: ImageInfo) -> list[HistoryStep]:
        """The newest step comes first."""
        with self._connection.calling("list an image's layers") as client:
            steps = client.api.history(image.id)
        return [HistoryStep(step["CreatedBy"], step["Comment"], step["Size"]) for step in steps]

    def unpacked_size(self, image: ImageInfo) -> int:
        return sum(step.size for step in self.history(image))

    def tag(self, image: str, reference: str) -> None:
        with self._connection.calling(f"tag {reference}") as client:
            client.api.tag(image, *split_tag(reference))

    def remove(self, reference: str) -> bool:
        """False if it is in use or gone. An image with another name keeps that name."""
        try:
            with self._connection.calling(f"remove {reference}") as client:
                client.api.remove_image(reference, noprune=True)
        except RefusedError as error:
            if error.status not in (404, 409):
                raise
            return False
        return True
