"""Reaches registries through the engine, so that its logins, mirrors and certificates apply."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from imgbuild.engine.connection import Connection, RefusedError
from imgbuild.errors import HostError
from imgbuild.network.retry import retried
from imgbuild.references import registry_of, split_tag, version_of

_MISSING = re.compile(r"manifest unknown|name unknown|not found", re.I)
_REFUSED = re.compile(r"unauthorized|denied|forbidden|no basic auth|authoriz|not allowed|\b40[135] ", re.I)
_BUSY = re.compile(r"toomanyrequests|\b(429|50[234]) [A-Z]")
_PUSHED = re.compile(r": digest: (sha256:\w+)")
_PERMANENT = re.compile(r"no such host|no space left|certificate|connection refused", re.I)


@dataclass(frozen=True)
class LayerProgress:
    layer: str
    status: str
    done_bytes: int
    total_bytes: int  # zero where the status has no size


OnProgress = Callable[[LayerProgress], None]
LookUp = Callable[[str], str | None]  # gives a reference's digest, or None if the registry has no such image


class RegistryError(HostError):
    def __init__(self, doing: str, reference: str, answer: str, status: int | None = None) -> None:
        self.status = status  # of HTTP, where imgbuild has asked the registry itself
        self.refused = bool(_REFUSED.search(answer))
        self.missing = bool(_MISSING.search(answer))
        self.busy = bool(_BUSY.search(answer))
        host = registry_of(reference)
        super().__init__(
            f"cannot {doing} {reference}: {answer}",
            remedy=f"Log in with `docker login {host}`." if self.refused else f"Check the name, and that {host} is up.",
            transient=not (self.refused or self.missing or _PERMANENT.search(answer)),
        )


class Transfers:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def digest_of(self, reference: str) -> str | None:
        """None if the registry answers that it has no such image. Docker Hub counts this as a pull."""
        try:
            with self._connection.calling_with_logins(f"look up {reference}") as client:
                return str(client.api.inspect_distribution(reference)["Descriptor"]["digest"])
        except RefusedError as error:
            trouble = RegistryError("look up", reference, error.answer)
            if error.status == 404 or trouble.missing:
                return None
            raise trouble from error

    def pull(self, reference: str, on_progress: OnProgress | None = None) -> None:
        retried(partial(self._transfer, "pull", reference, on_progress))

    def push(self, reference: str, look_up: LookUp, on_progress: OnProgress | None = None) -> None:
        """The tag is read back, because a gateway may answer for a write that never arrived."""

        def push_once() -> None:
            sent = self._transfer("push", reference, on_progress)
            if (found := look_up(reference)) is None or sent not in (None, found):
                raise RegistryError("push", reference, "the registry took it, but does not serve what was sent")

        retried(push_once)

    def _transfer(self, verb: str, reference: str, on_progress: OnProgress | None) -> str | None:
        """Returns the digest that a push has reported."""
        failure = digest = None
        try:
            with self._connection.calling_with_logins(f"{verb} {reference}") as client:
                start = client.api.pull if verb == "pull" else client.api.push
                for event in start(split_tag(reference)[0], version_of(reference), stream=True, decode=True):
                    failure = event.get("error") or failure
                    if pushed := _PUSHED.search(event.get("status", "")):
                        digest = pushed[1]
                    if on_progress and event.get("id"):
                        sizes = event.get("progressDetail") or {}
                        done, total = sizes.get("current", 0), sizes.get("total", 0)
                        on_progress(LayerProgress(event["id"], event.get("status", ""), done, total))
        except RefusedError as error:
            failure = error.answer
        if failure:
            raise RegistryError(verb, reference, failure)
        return digest
