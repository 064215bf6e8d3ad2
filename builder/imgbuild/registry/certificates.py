"""A registry's certificates, as Docker keeps them: in a folder named after the registry."""

import ssl
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from requests import PreparedRequest
from requests.adapters import HTTPAdapter
from urllib3.util import create_urllib3_context

from imgbuild.errors import HostError

CERTS_D = Path("/etc/docker/certs.d")


class DockerCertificates(HTTPAdapter):
    """Trusts each `*.crt` besides the usual roots, and shows a `*.cert` with its `*.key` to a registry that asks."""

    def build_connection_pool_key_attributes(
        self, request: PreparedRequest, verify: Any, cert: Any = None
    ) -> tuple[Any, Any]:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        url = urlsplit(request.url or "")
        if url.scheme == "https" and (folder := CERTS_D / url.netloc).is_dir():
            pool["ssl_context"] = _context(folder)
        return host, pool


@cache
def _context(folder: Path) -> ssl.SSLContext:
    context = create_urllib3_context()
    for file in sorted(folder.glob("*")):
        try:
            if file.suffix == ".crt":
                context.load_verify_locations(file)
            elif file.suffix == ".cert":
                context.load_cert_chain(file, file.with_suffix(".key"))
        except PermissionError:
            continue  # meant for the daemon alone; the registry may answer without it
        except OSError as error:
            remedy = "It must be PEM, and a .cert needs its .key beside it."
            raise HostError(f"cannot be used: {error}", place=str(file), remedy=remedy) from error
    return context
