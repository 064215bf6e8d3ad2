"""Registries, through the engine, so that its logins, mirrors and certificates apply."""

import re
import time
from collections.abc import Callable, Iterable
from typing import Any

from docker.errors import APIError

from imgbuild.engine.client import connect, engine_errors
from imgbuild.errors import HostError
from imgbuild.references import registry_of, split_tag

Progress = Callable[[dict[str, Any]], None]

_ATTEMPTS = 3
_MISSING = re.compile(r"manifest unknown|name unknown|not found", re.I)
_REFUSED = re.compile(r"unauthorized|denied|forbidden|no basic auth|authoriz|not allowed|\b40[135] ", re.I)
_BUSY = re.compile(r"toomanyrequests|\b(429|50[234]) [A-Z]")
_PERMANENT = re.compile(r"no such host|no space left|certificate|connection refused", re.I)


class RegistryError(HostError):
    def __init__(self, doing: str, reference: str, answer: str) -> None:
        self.refused = bool(_REFUSED.search(answer))
        self.missing = bool(_MISSING.search(answer))
        self.busy = bool(_BUSY.search(answer))
        self.transient = not (self.refused or self.missing or _PERMANENT.search(answer))
        host = registry_of(reference)
        remedy = f"Log in with `docker login {host}`." if self.refused else f"Check the name, and that {host} is up."
        super().__init__(f"cannot {doing} {reference}: {answer}", remedy=remedy)


def digest_of(reference: str) -> str | None:
    """None if the registry answers that it has no such image."""
    with engine_errors(f"look up {reference}"):
        try:
            return connect().images.get_registry_data(reference).id
        except APIError as error:
            trouble = RegistryError("look up", reference, str(error.explanation))
            if error.status_code == 404 or trouble.missing:
                return None
            raise trouble from error


def pull(reference: str, progress: Progress | None = None) -> None:
    repository, tag = split_tag(reference)
    version = reference.partition("@")[2] or tag or "latest"
    _transfer("pull", reference, lambda: connect().api.pull(repository, version, stream=True, decode=True), progress)


def push(image: str, reference: str, progress: Progress | None = None) -> None:
    """Leaves no local tag under the registry's name."""
    api = connect().api
    repository, tag = split_tag(reference)
    with engine_errors(f"push {reference}"):
        api.tag(image, repository, tag)
        try:
            _transfer("push", reference, lambda: api.push(repository, tag, stream=True, decode=True), progress)
        finally:
            if image != reference:
                api.remove_image(reference, noprune=True)


def _transfer(
    doing: str, reference: str, start: Callable[[], Iterable[dict[str, Any]]], progress: Progress | None
) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        answer = None
        with engine_errors(f"{doing} {reference}"):
            try:
                for event in start():
                    answer = event.get("error") or answer
                    if progress:
                        progress(event)
            except APIError as error:
                answer = str(error.explanation)
        if answer is None:
            return
        trouble = RegistryError(doing, reference, answer)
        if not trouble.transient or attempt == _ATTEMPTS:
            raise trouble
        time.sleep(attempt)
