"""Asks every host that is needed whether it answers, all at once and within a deadline."""

import socket
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from urllib.parse import urlsplit

import requests

from imgbuild.engine import registry
from imgbuild.errors import HostError
from imgbuild.lock.downloads import open_url
from imgbuild.network.site import Site
from imgbuild.references import mirrored_reference, registry_of

_DEADLINE_SECONDS = 9
_GIT_PORT = 9418


def silent_hosts(urls: Iterable[str], images: Iterable[str], site: Site) -> dict[str, str]:
    """Each host that does not answer, with what happened. Any HTTP status is an answer."""
    probes: dict[str, Callable[[], str | None]] = {}
    for url in urls:
        probes.setdefault(urlsplit(site.mirrored(url)).netloc.rpartition("@")[2], partial(_ask_host, url, site))
    for image in images:
        reference = mirrored_reference(image, site)
        probes.setdefault(registry_of(reference), partial(_ask_registry, reference))
    return dict(sorted(_run_all(probes).items()))


def unreachable(silent: Mapping[str, str]) -> HostError:
    return HostError(
        "these hosts are needed and do not answer:\n" + "\n".join(f"  {host}: {why}" for host, why in silent.items()),
        remedy="Check the network, or name a --proxy, a --ca-bundle or a --mirror FROM=TO.",
    )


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


def _ask_host(url: str, site: Site, *, again: bool = True) -> str | None:
    address = urlsplit(site.mirrored(url))
    try:
        if address.scheme == "git":
            socket.create_connection((address.hostname, address.port or _GIT_PORT), _DEADLINE_SECONDS).close()
        else:
            open_url(url, site, timeout=_DEADLINE_SECONDS, follow=False).close()
    except requests.exceptions.SSLError:
        return "its TLS certificate is not trusted"
    except requests.exceptions.ProxyError:
        return "the proxy does not connect to it"
    except OSError as error:
        if again:
            return _ask_host(url, site, again=False)
        return "its name does not resolve" if "resolve" in str(error) else "cannot connect"
    return None


def _ask_registry(reference: str) -> str | None:
    try:
        registry.digest_of(reference)
    except registry.RegistryError as error:
        return None if error.refused else f"the engine cannot reach it, for {reference}"
    except HostError as error:
        return f"not asked for {reference}: {error.cause}"
    return None
