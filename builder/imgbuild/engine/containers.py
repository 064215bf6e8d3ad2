"""Short-lived Docker containers for looking inside an image."""

import io
import tarfile
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from imgbuild.engine.connection import Connection, RefusedError, as_file
from imgbuild.engine.container import KEPT_BYTES, Completed, Container, ContainerOptions
from imgbuild.errors import HostError
from imgbuild.manifest import MANIFEST_PATH, Manifest, parse_manifest

CONTAINER_LABEL = "imgbuild.container"


class DockerContainer(Container):
    def __init__(self, connection: Connection, container_id: str) -> None:
        self._connection = connection
        self.id = container_id

    def entrance(self, user: str = "") -> list[str]:
        return ["docker", "exec", *(["--user", user] if user else []), self.id]

    def execute(
        self,
        command: Sequence[str],
        *,
        variables: Mapping[str, str] | None = None,
        workdir: str | None = None,
        whole: bool = False,
    ) -> Completed:
        streams = bytearray(), bytearray()
        with self._connection.calling(f"run {command[0]} in a container") as client:
            process = client.api.exec_create(self.id, list(command), environment=dict(variables or {}), workdir=workdir)
            with closing(client.api.exec_start(process["Id"], stream=True, demux=True)) as frames:
                for frame in frames:
                    for stream, chunk in zip(streams, frame, strict=True):
                        stream.extend(chunk or b"")
                        del stream[: 0 if whole else -KEPT_BYTES]
            exit_code = client.api.exec_inspect(process["Id"])["ExitCode"]
        stdout, stderr = (stream.decode(errors="replace") for stream in streams)
        return Completed(exit_code, stdout, stderr)

    def copy_in(self, sources: Mapping[str, Path]) -> None:
        """Unlike a mount, this works with a remote engine."""
        with tempfile.TemporaryFile() as archive:
            with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
                for destination, source in sources.items():
                    tar.add(source, destination.lstrip("/"), filter=_for_everyone)
            archive.seek(0)
            with self._connection.calling("copy files into a container") as client:
                client.api.put_archive(self.id, "/", archive)

    def read_file(self, path: str) -> bytes | None:
        try:
            with self._connection.calling(f"read {path} from a container") as client:
                archive = b"".join(client.api.get_archive(self.id, path)[0])
        except RefusedError as error:
            if error.status != 404:
                raise
            return None
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            member = tar.next()
            content = tar.extractfile(member) if member and member.isfile() else None
            return content.read() if content else None


class Containers:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @contextmanager
    def running(
        self, image: str, options: ContainerOptions | None = None, *, lifetime: int = 3600
    ) -> Iterator[DockerContainer]:
        """An idle container to run commands in, for at most `lifetime` seconds.

        Its first process waits for input from this one, so the container also ends when imgbuild is killed outright.
        """
        idle = ["sh", "-c", f"timeout {lifetime} cat; exit"]  # some versions of timeout cannot be process 1
        arguments = _sdk_arguments(options or ContainerOptions())
        with self._created(image, entrypoint=idle, stdin_open=True, auto_remove=True, **arguments) as container:
            with self._connection.calling(f"start a container of {image}") as client:
                standard_input = client.api.attach_socket(container.id, params={"stdin": True, "stream": True})
                client.api.start(container.id)
            with closing(standard_input):
                yield container

    def read_manifest(self, image: str) -> Manifest | None:
        """None for an image that imgbuild did not build."""
        with self._created(image) as container:
            text = container.read_file(MANIFEST_PATH)
        return None if text is None else parse_manifest(text, image=image)

    @contextmanager
    def exported(self, image: str, added: Mapping[str, Path] | None = None) -> Iterator[IO[bytes]]:
        """The image's files as one tar stream. This works even where nothing in the image can be run."""
        with self._created(image) as container, self._connection.calling(f"export {image}") as client:
            if added:
                container.copy_in(added)
            try:
                yield as_file(client.api.export(container.id))
            except tarfile.TarError as error:
                raise HostError(f"the export of {image} broke off: {error}", remedy="Repeat the command.") from error

    @contextmanager
    def _created(self, image: str, **arguments: Any) -> Iterator[DockerContainer]:
        """A container that is not started yet, and is removed afterwards."""
        defaults: dict[str, Any] = {
            "entrypoint": ["true"],
            "network_mode": "none",
            "user": "0",
            "labels": [CONTAINER_LABEL],
        }
        with self._connection.calling(f"create a container of {image}") as client:
            container_id = str(client.containers.create(image, **(defaults | arguments)).id)
        try:
            yield DockerContainer(self._connection, container_id)
        finally:
            with suppress(HostError), self._connection.calling("remove a container") as client:
                client.api.remove_container(container_id, force=True, v=True)


def _for_everyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """The caller's umask must not close it to the image's user, and a rootless engine may not know the caller's ID."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode |= 0o555 if member.mode & 0o100 else 0o444
    return member


def _sdk_arguments(options: ContainerOptions) -> dict[str, Any]:
    arguments = {
        "network_mode": options.network,
        "environment": [name if value is None else f"{name}={value}" for name, value in options.variables.items()],
        "volumes": list(options.volumes),
        "devices": list(options.devices),
        "group_add": [str(group) for group in options.groups],
        "shm_size": options.shm_size,
        "ulimits": [{"Name": name, "Soft": limit, "Hard": limit} for name, limit in options.ulimits.items()],
        "security_opt": list(options.security_options),
        "healthcheck": {"test": ["NONE"]},  # the image's own would run beside our commands
    }
    return {name: value for name, value in arguments.items() if value}
