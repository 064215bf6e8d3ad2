"""What the engine has to build with. It may run on another machine than this one."""

import shutil
import socket
from contextlib import suppress
from dataclasses import dataclass

from imgbuild.engine.client import connect, engine_errors


@dataclass(frozen=True)
class Capacity:
    cpus: int
    memory_bytes: int
    data_folder: str
    free_bytes: int | None  # None where that folder cannot be seen from here


def engine_capacity() -> Capacity:
    with engine_errors("describe itself"):
        info = connect().info()
    free_bytes = None
    # On another machine, a folder of the same name here would be some other disk.
    if info["Name"] == socket.gethostname():
        with suppress(OSError):
            free_bytes = shutil.disk_usage(info["DockerRootDir"]).free
    return Capacity(info["NCPU"], info["MemTotal"], info["DockerRootDir"], free_bytes)
