"""Asks a registry for a digest in the way that costs no pull."""

from imgbuild.engine.transfers import RegistryError, Transfers
from imgbuild.errors import HostError
from imgbuild.network.site import Site
from imgbuild.references import registry_of, version_of
from imgbuild.registry.client import Repository

_OUT_OF_REACH: set[str] = set()  # so that a firewall which drops packets is waited for only once


def look_up(transfers: Transfers, site: Site, reference: str) -> str | None:
    """None if the registry has no such image. Where this process gets no clear answer, the engine is asked.

    The engine may have a proxy of its own, or leave to speak plain HTTP.
    """
    if (host := registry_of(reference)) not in _OUT_OF_REACH:
        try:
            return Repository(reference, site).digest_of(version_of(reference))
        except HostError as error:
            if isinstance(error, RegistryError) and error.status is None:
                _OUT_OF_REACH.add(host)
    return transfers.digest_of(reference)
