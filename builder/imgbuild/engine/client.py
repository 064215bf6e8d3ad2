"""The connection to the engine that the `docker` command would use."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import docker
import requests
from docker.credentials.errors import StoreError
from docker.errors import APIError, DockerException, ImageNotFound
from docker.models.images import Image

from imgbuild.errors import HostError, UsageError

OLDEST_DOCKER = "26.1"

_CONNECT_SECONDS = 8
# Commits, copies and removals of a ROCm image take minutes.
_CALL_SECONDS = 1800


@cache
def connect() -> docker.DockerClient:
    try:
        client = docker.from_env(timeout=_CONNECT_SECONDS, use_ssh_client=True)
    except (DockerException, requests.RequestException) as error:
        if "paramiko" in str(error):
            raise HostError(
                "an ssh:// engine needs paramiko", remedy="Install imgbuild with its `ssh` extra."
            ) from error
        raise HostError(
            f"no Docker engine answers at {os.environ.get('DOCKER_HOST', 'the address of the current context')}",
            remedy="Start Docker and check that you may use its socket, or point DOCKER_HOST at an engine. "
            'In a checkout, eval "$(scripts/engine start)" starts a private one.',
        ) from error
    client.api.timeout = _CALL_SECONDS
    return client


def require_engine() -> str:
    """The engine's version."""
    with engine_errors("report its version"):
        version: str = connect().version()["Version"]
    if release_of(version) < release_of(OLDEST_DOCKER):
        raise HostError(f"Docker {version} is too old", remedy=f"Install Docker {OLDEST_DOCKER} or later.")
    return version


def release_of(version: str) -> tuple[int, ...]:
    """Major and minor, whatever a distribution puts around them."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


@contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    """Turns the SDK's exceptions into an error that says what was being done."""
    try:
        yield
    except APIError as error:
        raise HostError(f"the engine refused to {doing}: {error.explanation}") from error
    except (DockerException, requests.RequestException) as error:
        if isinstance(error.__cause__, StoreError):
            raise HostError(f"cannot {doing}: {error}", remedy="Check `credsStore` in Docker's config.json.") from error
        raise HostError(
            f"lost the engine while trying to {doing}", remedy="Start Docker again, then repeat the command."
        ) from error


def find_image(reference: str) -> Image | None:
    with engine_errors(f"inspect {reference}"):
        try:
            return connect().images.get(reference)
        except ImageNotFound:
            return None
        except APIError as error:
            if error.is_client_error():
                raise UsageError(f"'{reference}' is not an image name: {error.explanation}") from error
            raise


def layers_digest(image: Image) -> str:
    """Unlike the image's ID, the same in both of Docker's image stores."""
    return "sha256:" + hashlib.sha256(" ".join(image.attrs["RootFS"]["Layers"]).encode()).hexdigest()


def history_of(image: Image) -> list[dict[str, Any]]:
    """The newest step first."""
    with engine_errors("list an image's layers"):
        return [dict(step) for step in image.history()]


def size_of(image: Image) -> int:
    """Unpacked."""
    return sum(step["Size"] for step in history_of(image))


def keeps_provenance() -> bool:
    """Docker's classic image store has no place for it."""
    with engine_errors("describe itself"):
        return uses_containerd_store(connect().info())


def uses_containerd_store(info: dict[str, Any]) -> bool:
    return "io.containerd.snapshotter" in str(info.get("DriverStatus"))


def require_image(reference: str) -> Image:
    if (image := find_image(reference)) is None:
        raise UsageError(f"the engine has no image '{reference}'", remedy="Build or pull it first.")
    return image
