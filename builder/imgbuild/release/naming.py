"""A release's tag and labels."""

import re

from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.files import DATA
from imgbuild.manifest import Manifest

_KEY_DIGITS = 12
_TAG_LENGTH = 128
_IMMUTABLE = re.compile(rf".+_[0-9a-f]{{{_KEY_DIGITS}}}|sha256-[0-9a-f]{{64}}.*")


def release_tag(manifest: Manifest, key: str) -> str:
    """Such as verl_rocm7.0.2_py3.12_torch2.9.1_vllm0.20.2_gfx950_ followed by the start of the image's key."""
    versions = {"rocm": manifest.rocm, "py": manifest.python}
    for name in read_yaml(DATA / "release-tag.yaml")["components"]:
        if (component := manifest.components.get(name)) and component.version:
            versions[name] = re.split(r"\+|\.dev", component.version)[0]
    words = [manifest.stack, *(name + version for name, version in versions.items()), "-".join(manifest.archs)]
    readable = re.sub(r"[^\w.-]", "-", "_".join(words), flags=re.ASCII)
    return f"{readable[: _TAG_LENGTH - _KEY_DIGITS - 1]}_{key[:_KEY_DIGITS]}"


def is_immutable(tag: str) -> bool:
    """Whether it has the form of a release's tag, or of the evidence's."""
    return bool(_IMMUTABLE.fullmatch(tag))


def base_of(manifest: Manifest) -> dict[str, str]:
    """The base image's `name`, and its `digest` if a registry has it."""
    for entry in manifest.lock.values():
        if entry["kind"] == "image":
            return {"name": entry["pin"]} | ({} if entry.get("local") else {"digest": entry["digest"]})
    return {}


def oci_labels(manifest: Manifest, tag: str) -> dict[str, str]:
    labels = {
        "title": manifest.stack,
        "description": f"{manifest.stack} on {manifest.toolchain} for {', '.join(manifest.archs)}",
        "version": tag,
        "ref.name": tag,
        **{f"base.{name}": value for name, value in base_of(manifest).items()},
    }
    return {f"org.opencontainers.image.{name}": value for name, value in labels.items()}
