"""The engine as the rest of imgbuild sees it."""

from dataclasses import dataclass
from typing import Any, Self

from imgbuild.engine.artefacts import Artefacts
from imgbuild.engine.buildx import Buildx
from imgbuild.engine.connection import Connection
from imgbuild.engine.containers import Containers
from imgbuild.engine.images import Images
from imgbuild.engine.transfers import Transfers
from imgbuild.engine.versions import is_older
from imgbuild.errors import HostError

OLDEST_DOCKER = "26.1"

_SYSTEM_CONTAINERD = "/run/containerd/containerd.sock"
_SYSTEM_CONTAINERD_ROOT = "/var/lib/containerd"


@dataclass(frozen=True)
class EngineInfo:
    hostname: str
    cpus: int
    memory_bytes: int
    image_folder: str
    keeps_provenance: bool  # Docker's classic image store has no place for it
    is_rootless: bool = False

    @classmethod
    def of(cls, info: dict[str, Any]) -> Self:
        in_containerd = "io.containerd.snapshotter" in str(info.get("DriverStatus"))
        # The system's containerd keeps images in a folder of its own, wherever Docker's data-root is.
        shares_containerd = (info.get("Containerd") or {}).get("Address") == _SYSTEM_CONTAINERD
        folder = _SYSTEM_CONTAINERD_ROOT if in_containerd and shares_containerd else info["DockerRootDir"]
        is_rootless = "name=rootless" in (info.get("SecurityOptions") or ())
        return cls(info["Name"], info["NCPU"], info["MemTotal"], folder, in_containerd, is_rootless)


class Engine:
    """It connects when it is first asked something, so a command that needs no engine can be given one."""

    def __init__(self) -> None:
        self._connection = Connection()
        self.images = Images(self._connection)
        self.containers = Containers(self._connection)
        self.transfers = Transfers(self._connection)
        self.artefacts = Artefacts(self.images, self.transfers)
        self.buildx = Buildx()

    def version(self) -> str:
        with self._connection.calling("report its version") as client:
            return str(client.version()["Version"])

    def require_version(self) -> str:
        if is_older(version := self.version(), OLDEST_DOCKER):
            raise HostError(f"Docker {version} is too old", remedy=f"Install Docker {OLDEST_DOCKER} or later.")
        return version

    def has_init(self) -> bool:
        with self._connection.calling("report its version") as client:
            return any(part["Name"] == "docker-init" for part in client.version().get("Components", ()))

    def info(self) -> EngineInfo:
        with self._connection.calling("describe itself") as client:
            return EngineInfo.of(client.info())
