"""An image or a lock, reduced to named values that can be compared."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from packaging.utils import canonicalize_name

from imgbuild.engine.engine import Engine
from imgbuild.engine.images import ImageInfo
from imgbuild.errors import HostError, UsageError
from imgbuild.lock.slots import IMAGE_SLOT, Slot
from imgbuild.manifest import Manifest
from imgbuild.network.site import Site
from imgbuild.references import mirrored_reference
from imgbuild.release.evidence import require_published
from imgbuild.reports.releases import Contents

_LIST_PACKAGES = (
    "import importlib.metadata as m, json; print(json.dumps([(d.name, d.version) for d in m.distributions()]))"
)


@dataclass
class Snapshot:
    values: dict[str, dict[str, str]]  # by kind, then by name. A kind that is missing is not known
    repositories: dict[str, str] = field(default_factory=dict)  # of each commit
    label: str = ""  # STACK/TOOLCHAIN
    archs: tuple[str, ...] = ()


def of_section(section: Mapping[str, Any], archs: Sequence[str] = ()) -> Snapshot:
    """Takes a lock's section as JSON. With `archs`, the entries for other archs are left out."""
    values: dict[str, dict[str, str]] = {"pin": {}, "commit": {}, "digest": {}, "package": {}}
    repositories = {}
    # The Python packages come last, because they replace the base's.
    for written, entry in sorted(section.items(), key=lambda item: item[1]["kind"] == "python"):
        slot = Slot.parse(written)
        if archs and not set(slot.archs) <= set(archs):
            continue
        name = str(slot.for_archs())
        suffix = "" if slot.archs == tuple(archs) else written.removeprefix(name)
        if pin := entry.get("pin") or entry.get("filename"):
            values["pin"][name + suffix] = pin
        if checksum := entry.get("digest") or entry.get("sha256"):
            values["digest"][name + suffix] = checksum
        if "commit" in entry:
            for path, source in {"": entry, **entry.get("submodules", {})}.items():
                key = f"{name}{suffix}/{path}".rstrip("/")
                values["commit"][key], repositories[key] = source["commit"], source["repository"]
        locked = entry.get("packages", {}) if slot.for_archs() == IMAGE_SLOT else {}
        packages = entry.get("holds", {}) | {package: found["version"] for package, found in locked.items()}
        values["package"] |= {package + suffix: version for package, version in packages.items()}
    return Snapshot(values, repositories, archs=tuple(archs))


def of_contents(contents: Contents) -> Snapshot:
    manifest = contents.manifest
    snapshot = of_section(manifest.lock, manifest.archs)
    snapshot.label = f"{manifest.stack}/{manifest.toolchain}"
    snapshot.values |= {
        "toolchain": {"rocm": manifest.rocm, "python": manifest.python},
        "version": {name: part.version for name, part in manifest.components.items() if part.version},
        "artefact": manifest.keys,
        "apt": manifest.apt,
        "arch": {"archs": " ".join(manifest.archs)},
        "env": contents.env,
        "size": {"bytes": str(contents.size)},
    }
    return snapshot


def of_images(references: Sequence[str], engine: Engine, site: Site) -> list[Snapshot]:
    """From the engine where it has the image, and else from what `push` kept in the registry."""
    images = [_in_engine(engine, reference) for reference in references]
    snapshots = [
        _of_local(engine, image) if image else of_contents(_published(reference, site))
        for reference, image in zip(references, images, strict=True)
    ]
    if not all(snapshot.label for snapshot in snapshots):
        # Where one has no manifest, what is installed is all that they have in common.
        for image, snapshot in zip(images, snapshots, strict=True):
            locked = snapshot.values.get("package", {}) | snapshot.values.get("version", {})
            snapshot.values["package"] = _installed(engine, image) if image else locked
    return snapshots


def manifest_of(reference: str, engine: Engine, site: Site) -> Manifest | None:
    """From the engine where it has the image, and else from what `push` kept in the registry."""
    image = _in_engine(engine, reference)
    return engine.containers.read_manifest(image.id) if image else _published(reference, site).manifest


def contents_of(engine: Engine, image: ImageInfo, manifest: Manifest) -> Contents:
    return Contents(manifest=manifest, env=image.variables, size=engine.images.unpacked_size(image))


def _in_engine(engine: Engine, reference: str) -> ImageInfo | None:
    with suppress(HostError):
        return engine.images.find(reference)
    return None


def _of_local(engine: Engine, image: ImageInfo) -> Snapshot:
    if manifest := engine.containers.read_manifest(image.id):
        return of_contents(contents_of(engine, image, manifest))
    return Snapshot({"env": image.variables, "size": {"bytes": str(engine.images.unpacked_size(image))}})


def _published(reference: str, site: Site) -> Contents:
    contents = require_published(mirrored_reference(reference, site), site).record("contents", Contents)
    if contents is None:
        raise UsageError(f"`imgbuild push` did not publish {reference}", remedy="Pull it first.")
    return contents


def _installed(engine: Engine, image: ImageInfo) -> dict[str, str]:
    with engine.containers.running(image.id) as container:
        script = 'exec "$(command -v python || echo python3)" -c "$0"'
        done = container.execute(["sh", "-c", script, _LIST_PACKAGES])
    found = done.answer or []
    return {canonicalize_name(name): version for name, version in reversed(found) if name}
