"""Short-lived containers for looking inside an image."""

import io
import tarfile
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests
from docker.errors import DockerException, NotFound
from docker.models.containers import Container

from imgbuild.engine.client import connect, engine_errors
from imgbuild.manifest import MANIFEST_PATH, Manifest, parse_manifest

CONTAINER_LABEL = "imgbuild.container"


@dataclass(frozen=True)
class Completed:
    exit_code: int
    stdout: str
    stderr: str


@contextmanager
def created(image: str, **options: Any) -> Iterator[Container]:
    """A container that is not started, has no network, and is removed afterwards. `options` are the SDK's."""
    defaults: dict[str, Any] = {
        "entrypoint": ["true"],
        "network_mode": "none",
        "user": "0",
        "labels": [CONTAINER_LABEL],
    }
    with engine_errors(f"create a container of {image}"):
        container = connect().containers.create(image, **(defaults | options))
    try:
        yield container
    finally:
        with suppress(DockerException, requests.RequestException):
            container.remove(force=True, v=True)


@contextmanager
def running(image: str, *, lifetime: int = 3600, **options: Any) -> Iterator[Container]:
    """An idle container to run commands in, for at most `lifetime` seconds.

    It idles by reading a connection from this process, so it also ends when imgbuild is killed outright.
    """
    idle = ["sh", "-c", f"timeout {lifetime} cat; exit"]  # some versions of timeout cannot be process 1
    with created(image, entrypoint=idle, stdin_open=True, auto_remove=True, **options) as container:
        with engine_errors(f"start a container of {image}"):
            tether = container.attach_socket(params={"stdin": True, "stream": True})
            container.start()
        with closing(tether):
            yield container


def execute(container: Container, command: Sequence[str], **options: Any) -> Completed:
    with engine_errors(f"run {command[0]} in a container"):
        exit_code, output = container.exec_run(list(command), demux=True, **options)
    assert exit_code is not None
    assert isinstance(output, tuple)
    stdout, stderr = ((stream or b"").decode(errors="replace") for stream in output)
    return Completed(exit_code, stdout, stderr)


def copy_in(container: Container, sources: Mapping[str, Path]) -> None:
    """Copies files or folders to absolute paths. Unlike a mount, this works with a remote engine."""
    with tempfile.TemporaryFile() as archive:
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            for destination, source in sources.items():
                tar.add(source, destination.lstrip("/"))
        archive.seek(0)
        with engine_errors("copy files into a container"):
            container.put_archive("/", archive)


def read_file(container: Container, path: str) -> bytes | None:
    """A small regular file's content, or None if there is none."""
    with engine_errors(f"read {path} from a container"):
        try:
            chunks, _ = container.get_archive(path)
        except NotFound:
            return None
        with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as tar:
            member = tar.next()
            content = tar.extractfile(member) if member and member.isfile() else None
            return content.read() if content else None


def read_manifest(image: str) -> Manifest | None:
    """None for an image that imgbuild did not build."""
    with created(image) as container:
        text = read_file(container, MANIFEST_PATH)
    return None if text is None else parse_manifest(text, image=image)
