"""Image names."""

import re

from imgbuild.errors import UsageError
from imgbuild.network.site import Site

_HUB = "docker.io"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_TAGGED = re.compile(rf"(?:[a-zA-Z0-9][a-zA-Z0-9.-]*(?::\d+)?/)?{_PART}(?:/{_PART})*(?::\w[\w.-]{{0,127}})?", re.ASCII)


def checked_tag(reference: str, *, place: str) -> str:
    if not _TAGGED.fullmatch(reference):
        raise UsageError(f"'{reference}' is not an image name", place=place, remedy="Write it like team/train:v1.")
    return reference


def checked_reference(reference: str, *, place: str) -> str:
    """Unlike a tag, it may end in a digest."""
    checked_tag(re.sub(r"@sha256:[0-9a-f]{64}$", "", reference), place=place)
    return reference


def split_tag(reference: str) -> tuple[str, str | None]:
    """The repository and the tag. A digest is dropped."""
    name = reference.partition("@")[0]
    repository, colon, tag = name.rpartition(":")
    return (repository, tag) if colon and "/" not in tag else (name, None)


def version_of(reference: str) -> str:
    """Its digest, or else its tag."""
    return reference.partition("@")[2] or split_tag(reference)[1] or "latest"


def with_digest(reference: str, digest: str) -> str:
    return f"{reference.partition('@')[0]}@{digest}"


def full_reference(reference: str) -> str:
    """`ubuntu:22.04` is `docker.io/library/ubuntu:22.04`."""
    first, slash, _ = reference.partition("/")
    if slash and (first == "localhost" or "." in first or ":" in first):
        return reference
    return f"{_HUB}/{reference}" if slash else f"{_HUB}/library/{reference}"


def registry_of(reference: str) -> str:
    return full_reference(reference).partition("/")[0]


def mirrored_reference(reference: str, site: Site) -> str:
    mirrored = site.mirrored(full := full_reference(reference))
    return reference if mirrored == full else mirrored
