"""Asks every host that is needed whether it answers, all at once and within a deadline."""

import socket
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from urllib.parse import urlsplit

import requests

from imgbuild.engine.transfers import RegistryError
from imgbuild.errors import HostError
from imgbuild.references import mirrored_reference, registry_of
from imgbuild.sources.base import Access, DefaultHost, Host
from imgbuild.sources.uv import index_url

_DEADLINE_SECONDS = 9
_GIT_PORT = 9418


def unreachable(hosts: Iterable[Host], access: Access, *, images: Iterable[str] = ()) -> list[HostError]:
    """One error that names every host which does not answer, or none. Any HTTP status is an answer."""
    urls = {index_url(access.site) if host is DefaultHost.PACKAGE_INDEX else host for host in hosts}
    probes: dict[str, Callable[[], str | None]] = {}
    for url in sorted(url for url in urls if isinstance(url, str) and "://" in url):
        name = urlsplit(access.site.mirrored(url)).netloc.rpartition("@")[2]
        probes.setdefault(name, partial(_ask_host, url, access))
    for image in images:
        reference = mirrored_reference(image, access.site)
        probes.setdefault(registry_of(reference), partial(_ask_registry, reference, access))
    if not (silent := _run_all(probes)):
        return []
    lines = (f"  {name}: {why}" for name, why in sorted(silent.items()))
    remedy = "Check the network, or name a --proxy, a --ca-bundle or a --mirror FROM=TO."
    return [HostError("\n".join(["these hosts are needed and do not answer:", *lines]), remedy=remedy)]


def _run_all(probes: Mapping[str, Callable[[], str | None]]) -> dict[str, str]:
    outcomes: dict[str, str | None] = dict.fromkeys(probes, f"no answer in {_DEADLINE_SECONDS} s")

    def run(host: str) -> None:
        outcomes[host] = probes[host]()

    # Daemon threads, because a name look-up that hangs cannot be given a timeout.
    threads = [threading.Thread(target=run, args=[host], daemon=True) for host in probes]
    deadline = time.monotonic() + _DEADLINE_SECONDS
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return {host: outcome for host, outcome in outcomes.items() if outcome}


def _ask_host(url: str, access: Access, *, again: bool = True) -> str | None:
    """It asks twice at once, since the usual pauses between attempts would use up the deadline."""
    address = urlsplit(access.site.mirrored(url))
    try:
        if address.scheme == "git":
            socket.create_connection((address.hostname, address.port or _GIT_PORT), _DEADLINE_SECONDS).close()
        else:
            access.session.open_source(url, timeout=_DEADLINE_SECONDS, allow_redirects=False).close()
    except requests.exceptions.SSLError:
        return "its TLS certificate is not trusted"
    except requests.exceptions.ProxyError:
        return "the proxy does not connect to it"
    except OSError as error:
        if again:
            return _ask_host(url, access, again=False)
        return "its name does not resolve" if "resolve" in str(error) else "cannot connect"
    return None


def _ask_registry(reference: str, access: Access) -> str | None:
    try:
        access.engine.transfers.digest_of(reference)
    except RegistryError as error:
        return None if error.refused else f"the engine cannot reach it, for {reference}"
    except HostError as error:
        return f"not asked for {reference}: {error.cause}"
    return None
