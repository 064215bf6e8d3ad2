"""The parts of a registry's answers that imgbuild reads."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Platform(Document):
    architecture: str = ""


class Descriptor(Document):
    digest: Annotated[str, Field(pattern=r"^\w+:\w+$")]
    media_type: str = Field("", alias="mediaType")
    size: int = 0
    platform: Platform | None = None
    annotations: dict[str, str] | None = None


class OciManifest(Document):
    """Of an image or an artefact, or an index of several."""

    manifests: list[Descriptor] | None = None
    config: Descriptor | None = None
    layers: list[Descriptor] | None = None
    subject: Descriptor | None = None
    annotations: dict[str, str] | None = None


class _Settings(Document):
    labels: dict[str, str] | None = Field(None, alias="Labels")
    variables: list[str] | None = Field(None, alias="Env")


class _Layers(Document):
    diff_ids: tuple[str, ...] | None = None


class ImageConfig(Document):
    config: _Settings | None = None
    rootfs: _Layers | None = None

    @property
    def labels(self) -> dict[str, str]:
        return (self.config and self.config.labels) or {}


class TagList(Document):
    tags: list[str] | None = None


class Grant(Document):
    token: Annotated[str, Field(pattern=r"^[ -~]*$")] | None = None
    access_token: Annotated[str, Field(pattern=r"^[ -~]*$")] | None = None
