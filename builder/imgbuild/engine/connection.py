"""The connection to the engine that the `docker` command would use, and the SDK's exceptions as our own errors.

The SDK takes a tenth of a second to import, so that waits until it is first used.
"""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any

from imgbuild.errors import HostError

if TYPE_CHECKING:
    from docker import DockerClient

_CONNECT_SECONDS = 8
# Commits, copies and removals of a ROCm image take minutes.
_CALL_SECONDS = 1800


class RefusedError(HostError):
    """The engine answered a request with an HTTP error."""

    def __init__(self, doing: str, status: int, answer: str) -> None:
        super().__init__(f"the engine refused to {doing}: {answer}")
        self.status, self.answer = status, answer


class Connection:
    @contextmanager
    def calling(self, doing: str) -> Iterator["DockerClient"]:
        """`doing` completes the sentence "the engine refused to ..."."""
        client = self._client
        with sdk_errors(doing):
            yield client

    @contextmanager
    def calling_with_logins(self, doing: str) -> Iterator["DockerClient"]:
        """The SDK would keep those that it read at the start, and a login may be renewed during a long build."""
        with self.calling(doing) as client:
            with suppress(Exception):  # `docker login` may be writing the file
                client.api.reload_config()
            yield client

    @cached_property
    def _client(self) -> "DockerClient":
        import docker
        from requests import RequestException

        try:
            client = docker.from_env(timeout=_CONNECT_SECONDS, use_ssh_client=True)
        except (docker.errors.DockerException, RequestException) as error:
            if "paramiko" in str(error):
                remedy = "Install imgbuild with its `ssh` extra."
                raise HostError("an ssh:// engine needs paramiko", remedy=remedy) from error
            raise HostError(
                f"no Docker engine answers at {os.environ.get('DOCKER_HOST', 'the address of the current context')}",
                remedy="Start Docker and check that you may use its socket, or point DOCKER_HOST at an engine. "
                'In a checkout, eval "$(scripts/engine start)" starts a private one.',
            ) from error
        except Exception as error:  # the SDK checks nothing that it reads
            raise _bad_settings(error) from error
        client.api.timeout = _CALL_SECONDS
        return client


@contextmanager
def sdk_errors(doing: str) -> Iterator[None]:
    from docker.credentials.errors import StoreError
    from docker.errors import APIError, DockerException
    from requests import RequestException
    from urllib3.exceptions import HTTPError  # the SDK reads a stream straight from urllib3

    try:
        yield
    except APIError as error:
        raise RefusedError(doing, error.status_code or 0, str(error.explanation)) from error
    except (DockerException, RequestException, HTTPError) as error:
        if isinstance(error.__cause__, StoreError):
            raise HostError(f"cannot {doing}: {error}", remedy="Check `credsStore` in Docker's config.json.") from error
        raise HostError(
            f"lost the engine while trying to {doing}", remedy="Start Docker again, then repeat the command."
        ) from error


def stored_login(registry: str) -> dict[str, str]:
    """What `docker login` keeps for a registry: `username` and `password`, or `identitytoken`, or nothing."""
    from docker import auth
    from docker.errors import DockerException

    try:
        stored = auth.load_config().resolve_authconfig(registry) or {}
    except DockerException as error:
        raise HostError(f"cannot read Docker's login for {registry}: {error}") from error
    except Exception as error:
        raise _bad_settings(error) from error
    return {key.lower(): value for key, value in stored.items()}


def _bad_settings(error: Exception) -> HostError:
    folder = os.environ.get("DOCKER_CONFIG") or "~/.docker"
    remedy = f"Check DOCKER_HOST, {folder}/config.json and the contexts beside it."
    return HostError(f"cannot read Docker's settings: {type(error).__name__}: {error}", remedy=remedy)


def as_file(chunks: Iterator[bytes]) -> IO[bytes]:
    """The SDK gives a long answer in chunks."""
    return io.BufferedReader(_Chunks(chunks))


class _Chunks(io.RawIOBase):
    """A file that reads from an iterator."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._pending = self._pending or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._pending))
        buffer[:size], self._pending = self._pending[:size], self._pending[size:]
        return size
