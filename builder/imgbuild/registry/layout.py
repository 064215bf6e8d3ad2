"""An OCI image layout: images and documents in a folder, by name, with each blob kept once."""

import hashlib
import json
import os
import tarfile
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

from pydantic import ValidationError

from imgbuild.digests import file_sha256
from imgbuild.errors import HostError, UsageError
from imgbuild.files import write_atomically
from imgbuild.registry.content import NO_CONFIG, OCI_CONFIG, OCI_INDEX, Content, oci_manifest
from imgbuild.registry.documents import Descriptor, ImageConfig, OciManifest

_NAME = "org.opencontainers.image.ref.name"
_LAYER = "application/vnd.oci.image.layer.v1.tar"
_PACKINGS = {b"\x1f\x8b": "+gzip", b"\x28\xb5": "+zstd"}
_BLOCK_BYTES = 1 << 20
_READ_AT_ONCE = 4


class Layout:
    """Changes count only once `write_index` has ended, so an interrupted writer leaves the earlier state whole."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._blobs = folder, folder / "blobs/sha256"
        self._sound: set[str] = set()
        try:
            index = OciManifest.model_validate_json(self._index.read_bytes()) if self._index.exists() else OciManifest()
        except ValidationError as error:
            raise UsageError("is damaged", place=str(self._index), remedy="Copy it again, or delete it.") from error
        self.entries = {(one.annotations or {}).get(_NAME, one.digest): one for one in index.manifests or ()}

    def path_of(self, blob: Descriptor) -> Path:
        return self._blobs / blob.digest.partition(":")[2]

    def manifest(self, name: str) -> OciManifest:
        return OciManifest.model_validate_json(self.path_of(self.entries[name]).read_bytes())

    def labels(self, name: str) -> dict[str, str]:
        return ImageConfig.model_validate_json(self.path_of(self._parts(name)[0]).read_bytes()).labels

    def damage(self, names: Collection[str]) -> dict[str, str]:
        """What is wrong with each of these entries that is not whole. It reads every byte of them."""
        found = {name: fault for name in names if (fault := self._fault(self.entries[name]))}
        parts = {name: self._parts(name) for name in names if name not in found}
        blobs = {blob.digest: blob for listed in parts.values() for blob in listed}
        with ThreadPoolExecutor(_READ_AT_ONCE) as pool:
            faults = dict(zip(blobs, pool.map(self._fault, blobs.values()), strict=True))
        return found | {name: faults[one.digest] for name in parts for one in parts[name] if faults[one.digest]}

    def size(self, names: Collection[str]) -> int:
        return sum({blob.digest: blob.size for name in names for blob in self._parts(name)}.values())

    def add_image(self, name: str, saved: IO[bytes]) -> None:
        """From the stream of `docker save`. Its manifest.json is the one part that both image stores write alike."""
        listing = None
        with tarfile.open(fileobj=saved, mode="r|", bufsize=_BLOCK_BYTES) as tar:
            for member in (member for member in tar if member.isfile()):
                content = tar.extractfile(member)
                assert content
                if member.name == "manifest.json":
                    listing = json.load(content)[0]
                elif member.name.startswith("blobs/sha256/"):
                    self._add_blob(Path(member.name).name, _blocks(content))
        if not listing:
            raise HostError(f"the engine's copy of {name} broke off", remedy="Repeat the command.")
        layers = [self._descriptor(path, _LAYER) for path in listing["Layers"]]
        self._add_entry(name, oci_manifest(self._descriptor(listing["Config"], OCI_CONFIG), layers))

    def add_document(self, name: str, document: Content, annotations: Mapping[str, str]) -> None:
        for blob in (NO_CONFIG, document):
            self._add_content(blob)
        fields = {"artifactType": document.media_type, "annotations": annotations}
        self._add_entry(name, oci_manifest(NO_CONFIG.descriptor, [document.descriptor], **fields))

    def archive(self, references: Mapping[str, str]) -> Iterator[bytes]:
        """These images as one stream for `docker load`. `references` has the name that each is to get."""
        files = {name: [self.path_of(blob) for blob in self._parts(name)] for name in references}
        listing = [
            {"Config": config.name, "RepoTags": [references[name]], "Layers": [layer.name for layer in layers]}
            for name, (config, *layers) in files.items()
        ]
        yield from _tar_member("manifest.json", len(text := json.dumps(listing).encode()), iter([text]))
        for file in dict.fromkeys(file for listed in files.values() for file in listed):
            with file.open("rb") as stream:
                yield from _tar_member(file.name, file.stat().st_size, _blocks(stream))
        yield bytes(2 * tarfile.BLOCKSIZE)

    def start(self) -> None:
        write_atomically(self.folder / "oci-layout", json.dumps({"imageLayoutVersion": "1.0.0"}))
        self._blobs.mkdir(parents=True, exist_ok=True)

    def write_index(self) -> None:
        """Then removes the blobs that no entry needs."""
        manifests = [one.model_dump(by_alias=True, exclude_none=True) for _, one in sorted(self.entries.items())]
        index = {"schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": manifests}
        write_atomically(self._index, json.dumps(index, indent=1))
        readable = [name for name, entry in self.entries.items() if not self._fault(entry)]
        needed = {self.path_of(blob) for name in readable for blob in (self.entries[name], *self._parts(name))}
        for file in set(self._blobs.iterdir()) - needed:
            file.unlink()

    @property
    def _index(self) -> Path:
        return self.folder / "index.json"

    def _parts(self, name: str) -> list[Descriptor]:
        """Its configuration, then its layers."""
        manifest = self.manifest(name)
        return [*filter(None, [manifest.config]), *(manifest.layers or ())]

    def _fault(self, blob: Descriptor) -> str:
        if not (path := self.path_of(blob)).is_file():
            return f"{path} is missing"
        if (size := path.stat().st_size) != blob.size:
            return f"{path} has {size} bytes, not {blob.size}"
        return "" if self._is_sound(path) else f"{path} does not match its checksum"

    def _is_sound(self, path: Path) -> bool:
        if path.name not in self._sound and path.is_file() and file_sha256(path) == path.name:
            self._sound.add(path.name)
        return path.name in self._sound

    def _add_blob(self, sha256: str, blocks: Iterator[bytes]) -> None:
        if self._is_sound(self._blobs / sha256):
            return
        checksum, draft = hashlib.sha256(), self._blobs / f"{sha256}.part"
        with draft.open("wb") as file:
            for block in blocks:
                checksum.update(block)
                file.write(block)
            file.flush()
            os.fsync(file.fileno())
        if checksum.hexdigest() != sha256:
            raise HostError(f"the engine's copy of the layer {sha256} is damaged", remedy="Rebuild its artefact.")
        draft.replace(self._blobs / sha256)
        self._sound.add(sha256)

    def _add_content(self, content: Content) -> None:
        self._add_blob(content.digest.partition(":")[2], iter([content.data]))

    def _add_entry(self, name: str, manifest: Content) -> None:
        self._add_content(manifest)
        self.entries[name] = Descriptor.model_validate(manifest.descriptor | {"annotations": {_NAME: name}})

    def _descriptor(self, saved_as: str, media_type: str) -> dict[str, Any]:
        with (path := self._blobs / Path(saved_as).name).open("rb") as stream:
            packing = _PACKINGS.get(stream.read(2), "")
        return {"mediaType": media_type + packing, "digest": f"sha256:{path.name}", "size": path.stat().st_size}


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(_BLOCK_BYTES), b"")


def _tar_member(name: str, size: int, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """tarfile can only write to a file, and the SDK wants to read."""
    member = tarfile.TarInfo(name)
    member.size = size
    yield member.tobuf()
    yield from blocks
    yield from filter(None, [bytes(-size % tarfile.BLOCKSIZE)])
