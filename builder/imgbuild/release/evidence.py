"""Documents kept in a registry against an image's digest.

Each is an OCI artefact whose subject is the image. It also has the tag sha256-DIGEST.KIND, because many registries
cannot list an image's referrers. Each kind has its own tag, so that jobs which run at once lose nothing.
"""

from dataclasses import dataclass
from typing import TypeVar

from imgbuild.errors import UsageError
from imgbuild.network.site import Site
from imgbuild.references import version_of
from imgbuild.registry.client import Repository
from imgbuild.registry.content import Content
from imgbuild.reports.base import Report

R = TypeVar("R", bound=Report)


@dataclass(frozen=True)
class Published:
    """An image in a registry."""

    repository: Repository
    image: Content

    @property
    def reference(self) -> str:
        return f"{self.repository.name}@{self.image.digest}"

    def attach(self, kind: str, document: Report | Content) -> None:
        """Replaces an earlier document of that kind."""
        if isinstance(document, Report):
            media_type = f"application/vnd.imgbuild.{kind.partition('-')[0]}.v{document.schema_version}+json"
            document = Content(media_type, document.model_dump_json().encode())
        self.repository.put_document(self._tag(kind), document, self.image)

    def document(self, kind: str) -> Content | None:
        found = self.repository.manifest(self._tag(kind))
        manifest = self.repository.parsed(found) if found else None
        if manifest and manifest.subject and manifest.subject.digest == self.image.digest:
            return self.repository.document(manifest)
        return None

    def record(self, kind: str, model: type[R]) -> R | None:
        found = self.document(kind)
        return model.parse(found.data, place=f"{self.repository.name}:{self._tag(kind)}") if found else None

    def _tag(self, kind: str) -> str:
        return f"{self.image.digest.replace(':', '-')}.{kind}"


def smoke_kind(gpu_arch: str | None) -> str:
    return f"smoke-{gpu_arch or 'cpu'}"


def find_published(reference: str, site: Site) -> Published | None:
    repository = Repository(reference, site)
    image = repository.manifest(version_of(reference))
    return Published(repository, image) if image else None


def require_published(reference: str, site: Site) -> Published:
    if published := find_published(reference, site):
        return published
    raise UsageError(f"there is no image {reference}", remedy="Check its name, or push it first.")
