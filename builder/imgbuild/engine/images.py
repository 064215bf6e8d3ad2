"""The images that the engine holds."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import IO

from imgbuild.engine.connection import Connection, RefusedError, as_file
from imgbuild.errors import HostError, UsageError
from imgbuild.references import split_tag


@dataclass(frozen=True)
class ImageInfo:
    id: str
    names: tuple[str, ...]  # its tags, then its references by digest
    labels: dict[str, str]
    variables: dict[str, str]
    layers: tuple[str, ...]  # the digest of each, unpacked
    user: str = ""  # as its USER gave it. Empty for root
    workdir: str = ""
    entrypoint: tuple[str, ...] = ()
    command: tuple[str, ...] = ()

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
            user="" if (user := config.get("User") or "").partition(":")[0] in ("root", "0") else user,
            workdir=config.get("WorkingDir") or "",
            entrypoint=tuple(config.get("Entrypoint") or ()),
            command=tuple(config.get("Cmd") or ()),
        )

    def require(self, reference: str) -> ImageInfo:
        if (image := self.find(reference)) is None:
            raise UsageError(f"the engine has no image '{reference}'", remedy="Build or pull it first.")
        return image

    def arrival(self, reference: str) -> float:
        """When it was built, or pulled and given its name, by time.time(). Zero if it is gone."""
        with suppress(RefusedError), self._connection.calling(f"inspect {reference}") as client:
            found = client.api.inspect_image(reference)
            times = filter(None, [found.get("Created"), (found.get("Metadata") or {}).get("LastTagTime")])
            return max((datetime.fromisoformat(one).timestamp() for one in times if one > "1970"), default=0)
        return 0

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

    @contextmanager
    def saved(self, reference: str) -> Iterator[IO[bytes]]:
        """As the tar stream of `docker save`."""
        with self._connection.calling(f"save {reference}") as client:
            yield as_file(client.api.get_image(reference))

    def load(self, archive: Iterator[bytes]) -> None:
        with self._connection.calling("load images") as client:
            errors = [event["error"] for event in client.api.load_image(archive, quiet=True) if event.get("error")]
        if errors:
            raise HostError(f"the engine cannot load the images: {errors[0]}")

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
