"""What the engine has to build with. It may run on another machine than this one."""

import shutil
import socket
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from imgbuild.engine.engine import Engine
from imgbuild.errors import HostError

_IMAGES_TRIED = 3


@dataclass(frozen=True)
class Capacity:
    cpus: int
    memory_bytes: int
    data_folder: str  # where the engine keeps images, as far as it says
    free_bytes: int | None  # None where the engine has no image to run, and that folder cannot be seen from here


def engine_capacity(engine: Engine, images: Sequence[str] = ()) -> Capacity:
    """The disk is measured from inside a container, whose root lies where images do. `images` are tried first."""
    info = engine.info()
    measured = (_free_inside(engine, image) for image in islice(_runnable(engine, images), _IMAGES_TRIED))
    free_bytes = next((free for free in measured if free is not None), None)
    # On another machine, a folder of the same name here would be some other disk.
    if free_bytes is None and info.hostname == socket.gethostname():
        with suppress(OSError):
            free_bytes = shutil.disk_usage(info.image_folder).free
    return Capacity(info.cpus, info.memory_bytes, info.image_folder, free_bytes)


def _runnable(engine: Engine, preferred: Sequence[str]) -> Iterator[str]:
    """Images that the engine has, those first that are likely to hold a shell."""
    yield from filter(engine.images.find, preferred)
    yield from (stored.reference for stored in engine.artefacts.local() if stored.name == "toolchain")
    yield from (image.id for image in sorted(engine.images.summaries(), key=lambda image: -image.size))


def _free_inside(engine: Engine, image: str) -> int | None:
    with suppress(HostError, ValueError), engine.containers.running(image, lifetime=60) as container:
        blocks, block_size = container.execute(["stat", "-f", "-c", "%a %S", "/"]).stdout.split()
        return int(blocks) * int(block_size)
    return None
