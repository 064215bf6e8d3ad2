"""An image to look into and to run commands in: one that the engine holds, or a file for a cluster."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from pydantic import TypeAdapter, ValidationError

from imgbuild.engine.apptainer import ApptainerContainer
from imgbuild.engine.container import Container, ContainerOptions
from imgbuild.engine.engine import Engine
from imgbuild.engine.images import HistoryStep, ImageInfo, parse_variables
from imgbuild.engine.squashfs import Squashfs
from imgbuild.errors import HostError, UsageError
from imgbuild.files import cache_dir
from imgbuild.manifest import MANIFEST_PATH, Manifest, parse_manifest

ORIGIN_PATH = "/opt/imgbuild/exported-from.json"  # in an image file: the engine's image, as an `ImageInfo`

_SUFFIXES = (".sif", ".sqsh", ".squashfs")
_MAGICS = ((0, b"hsqs"), (32, b"SIF_MAGIC"))


@dataclass
class EngineImage:
    engine: Engine
    name: str
    info: ImageInfo

    @cached_property
    def manifest(self) -> Manifest | None:
        return self.engine.containers.read_manifest(self.info.id)

    def history(self) -> list[HistoryStep]:
        return self.engine.images.history(self.info)

    def running(
        self, options: ContainerOptions | None = None, *, lifetime: int = 3600
    ) -> AbstractContextManager[Container]:
        return self.engine.containers.running(self.info.id, options, lifetime=lifetime)

    def exported(self) -> AbstractContextManager[IO[bytes]]:
        return self.engine.containers.exported(self.info.id)


class ImageFile:
    """Reading it takes squashfs-tools, and running a command in it takes Apptainer."""

    def __init__(self, name: str) -> None:
        self.name, self._path = name, Path(name)
        if not self._path.is_file():
            raise UsageError("no such file", place=name, remedy="`imgbuild export` writes one.")
        self._files = Squashfs.open(self._path)

    @property
    def is_for_enroot(self) -> bool:
        return self._files.offset == 0

    @cached_property
    def manifest(self) -> Manifest | None:
        text = self._files.read_file(MANIFEST_PATH)
        return None if text is None else parse_manifest(text, image=self.name)

    @cached_property
    def info(self) -> ImageInfo:
        """Only a file that imgbuild wrote knows the image that it came from."""
        if (origin := self._files.read_file(ORIGIN_PATH)) is None:
            return ImageInfo(f"file:{self._path.resolve()}", (), {}, self._own_variables(), ())
        try:
            return TypeAdapter(ImageInfo).validate_json(origin)
        except ValidationError as error:
            raise UsageError(f"cannot read its {ORIGIN_PATH}", place=self.name, remedy="Export it again.") from error

    def history(self) -> list[HistoryStep]:
        return [HistoryStep("the whole file, packed", "", self._path.stat().st_size)]

    def running(
        self, options: ContainerOptions | None = None, *, lifetime: int = 3600
    ) -> AbstractContextManager[Container]:
        """No process outlasts its command, so there is no lifetime to limit."""
        return self._running(self.info.variables, options or ContainerOptions())

    def exported(self) -> AbstractContextManager[IO[bytes]]:
        cache_dir().mkdir(parents=True, exist_ok=True)
        return self._files.as_tar(cache_dir())

    @contextmanager
    def _running(self, variables: dict[str, str], options: ContainerOptions) -> Iterator[Container]:
        with tempfile.TemporaryDirectory(prefix="imgbuild-") as scratch:
            container = ApptainerContainer(self._path, Path(scratch), variables, options)
            if (tried := container.execute(["true"])).exit_code:
                raise HostError(f"Apptainer cannot run it: {tried.stderr.strip()[-500:]}", place=self.name)
            yield container

    def _own_variables(self) -> dict[str, str]:
        """enroot lists them in a file, and Apptainer has scripts that set them."""
        if self.is_for_enroot and (listed := self._files.read_file("/etc/environment")):
            return parse_variables(line for line in listed.decode(errors="replace").splitlines() if "=" in line)
        try:
            with self._running({}, ContainerOptions()) as container:
                found = parse_variables(filter(None, container.execute(["env", "-0"]).stdout.split("\0")))
        except HostError:
            return {}
        return {
            name: value for name, value in found.items() if not name.startswith(("APPTAINER", "SINGULARITY", "HOME"))
        }


OpenedImage = EngineImage | ImageFile


def is_image_file(name: str) -> bool:
    if not Path(name).is_file():
        return name.endswith(_SUFFIXES) and ":" not in name and not Path(name).exists()
    with Path(name).open("rb") as stream:
        head = stream.read(64)
    return name.endswith(_SUFFIXES) or any(head.startswith(magic, offset) for offset, magic in _MAGICS)


def open_image(engine: Engine, name: str) -> OpenedImage:
    """The engine is not asked about a file."""
    return ImageFile(name) if is_image_file(name) else EngineImage(engine, name, engine.images.require(name))
