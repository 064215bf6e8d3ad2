"""The pieces that a registry, or an OCI layout on disk, keeps under their digests."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
OCI_INDEX = "application/vnd.oci.image.index.v1+json"
OCI_CONFIG = "application/vnd.oci.image.config.v1+json"


@dataclass(frozen=True)
class Content:
    """A manifest or a blob. Its bytes are kept as they are, because they decide its digest."""

    media_type: str
    data: bytes

    @property
    def digest(self) -> str:
        return f"sha256:{hashlib.sha256(self.data).hexdigest()}"

    @property
    def descriptor(self) -> dict[str, Any]:
        return {"mediaType": self.media_type, "digest": self.digest, "size": len(self.data)}


NO_CONFIG = Content("application/vnd.oci.empty.v1+json", b"{}")


def oci_manifest(config: dict[str, Any], layers: Sequence[dict[str, Any]], **more: Any) -> Content:
    """Of descriptors."""
    fields = {"schemaVersion": 2, "mediaType": OCI_MANIFEST, "config": config, "layers": layers, **more}
    return Content(OCI_MANIFEST, json.dumps({key: one for key, one in fields.items() if one is not None}).encode())
