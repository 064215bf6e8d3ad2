"""What the engine has to build with. It may run on another machine than this one."""

import shutil
import socket
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from imgbuild.engine import containers, store
from imgbuild.engine.client import connect, engine_errors, find_image, uses_containerd_store
from imgbuild.errors import HostError

_SYSTEM_CONTAINERD = "/run/containerd/containerd.sock"
_SYSTEM_CONTAINERD_ROOT = "/var/lib/containerd"
_IMAGES_TRIED = 3


@dataclass(frozen=True)
class Capacity:
    cpus: int
    memory_bytes: int
    data_folder: str  # where the engine keeps images, as far as it says
    free_bytes: int | None  # None where the engine has no image to run, and that folder cannot be seen from here


def engine_capacity(images: Sequence[str] = ()) -> Capacity:
    """The disk is measured from inside a container, whose root lies where images do. `images` are tried first."""
    with engine_errors("describe itself"):
        info = connect().info()
    folder = image_folder(info)
    measured = map(_free_inside, islice(_runnable(images), _IMAGES_TRIED))
    free_bytes = next((free for free in measured if free is not None), None)
    # On another machine, a folder of the same name here would be some other disk.
    if free_bytes is None and info["Name"] == socket.gethostname():
        with suppress(OSError):
            free_bytes = shutil.disk_usage(folder).free
    return Capacity(info["NCPU"], info["MemTotal"], folder, free_bytes)


def image_folder(info: dict[str, Any]) -> str:
    """The system's containerd keeps images in a folder of its own, wherever Docker's data-root is."""
    shares_containerd = (info.get("Containerd") or {}).get("Address") == _SYSTEM_CONTAINERD
    return _SYSTEM_CONTAINERD_ROOT if shares_containerd and uses_containerd_store(info) else info["DockerRootDir"]


def _runnable(preferred: Sequence[str]) -> Iterator[str]:
    """Images that the engine has, those first that are likely to hold a shell."""
    yield from filter(find_image, preferred)
    yield from (stored.reference for stored in store.local_artefacts() if stored.name == "toolchain")
    with engine_errors("list images"):
        images = connect().api.images()
    yield from (image["Id"] for image in sorted(images, key=lambda image: -image["Size"]))


def _free_inside(image: str) -> int | None:
    with suppress(HostError, ValueError), containers.running(image, lifetime=60) as container:
        blocks, block_size = containers.execute(container, ["stat", "-f", "-c", "%a %S", "/"]).stdout.split()
        return int(blocks) * int(block_size)
    return None
