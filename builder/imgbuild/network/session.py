"""The HTTP session. Every request of imgbuild's own goes through it, and so follows the site's settings."""

import ipaddress
import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.auth import HTTPBasicAuth

from imgbuild.errors import HostError, UsageError
from imgbuild.files import home
from imgbuild.network.retry import TRANSIENT_STATUSES, retried
from imgbuild.network.site import Site, read_netrc

_SECONDS = 60
_CHUNK_BYTES = 1 << 20
_NO_PROXY = dict.fromkeys(("http", "https", "all"), "")  # what is left out, requests takes from the environment


class Session(requests.Session):
    def __init__(self, site: Site) -> None:
        super().__init__()
        self._site = site
        self.auth = lambda request: request  # or requests would take a login from ~/.netrc for every request

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        """After a redirect, a login goes only to the host that it is for."""
        url = str(prepared_request.url)
        if self.should_strip_auth(str(response.request.url), url):  # type: ignore[no-untyped-call]
            prepared_request.headers.pop("Authorization", None)
            if login := self._login(url):
                prepared_request.prepare_auth(login)

    def ask(self, method: str, url: str, *, direct: bool = False, **options: Any) -> requests.Response:
        """A request with the site's certificates, and through its proxy unless it is `direct`."""
        settings: dict[str, Any] = {
            "timeout": _SECONDS,
            "verify": str(self._site.ca_bundle or "") or True,
            "proxies": dict(_NO_PROXY) if direct else self._proxies_for(url),
        }
        try:
            return self.request(method, url, **(settings | options))
        except requests.exceptions.SSLError:
            self._require_certificates()
            raise
        except ValueError as error:
            if isinstance(error, requests.RequestException):
                raise
            # Its own text may hold a password.
            raise requests.exceptions.InvalidURL(
                "the proxy, or an address that the server gave, is not a URL"
            ) from None

    def open_source(self, url: str, **options: Any) -> requests.Response:
        """A streamed GET that also takes the site's mirror and login."""
        url, headers = self._site.mirrored(url), {"Accept-Encoding": "identity"}
        return self.ask("GET", url, stream=True, auth=self._login(url), headers=headers, **options)

    def require(self, url: str, *, timeout: float) -> None:
        """Raises what downloading the file would, but reads none of it and tries only once."""
        with self._reading(url, place="", timeout=timeout):
            pass

    def read_text(self, url: str) -> str:
        with self._reading(url, place="") as response:
            return response.text

    def download(self, url: str, path: Path, *, place: str) -> None:
        retried(partial(self._download_once, url, path, place))

    def _download_once(self, url: str, path: Path, place: str) -> None:
        with self._reading(url, place=place) as response, path.open("wb") as file:
            file.writelines(response.iter_content(_CHUNK_BYTES))

    @contextmanager
    def _reading(self, url: str, *, place: str, **options: Any) -> Iterator[requests.Response]:
        try:
            with self.open_source(url, **options) as response:
                if response.ok:
                    yield response
                    return
        except requests.RequestException as error:
            raise self._failure(url, str(error), place, transient=True) from None  # its text may hold a password
        problem = f"HTTP {response.status_code} {response.reason}"
        if response.status_code in (404, 410):
            cause = self._site.redacted(f"there is no {url} ({problem})")
            raise UsageError(cause, place=place, remedy="Check the pin and the URL.")
        raise self._failure(url, problem, place, transient=response.status_code in TRANSIENT_STATUSES)

    def _login(self, url: str) -> HTTPBasicAuth | None:
        """The site's, or else the user's own, as git and uv would take it. The URL may also hold one."""
        found = self._site.login(url) or self._own_logins.get(urlsplit(url).hostname or "")
        return basic_login(*login) if any(login := found or requests.utils.get_auth_from_url(url)) else None

    @cached_property
    def _own_logins(self) -> dict[str, tuple[str, str]]:
        with suppress(OSError, UsageError):  # as git ignores one that it cannot read
            return read_netrc(Path(os.environ.get("NETRC") or home() / ".netrc"))
        return {}

    def _require_certificates(self) -> None:
        try:
            ssl.create_default_context(cafile=self._site.ca_bundle)
        except ssl.SSLError:
            remedy = "It needs certificates as PEM text, saved as ASCII or UTF-8."
            raise UsageError(
                "holds no certificate that can be read", place=str(self._site.ca_bundle), remedy=remedy
            ) from None

    def _failure(self, url: str, problem: str, place: str, *, transient: bool) -> HostError:
        cause = self._site.redacted(f"cannot download {url}: {problem}")
        remedy = "Check the network. A private host needs --netrc; a mirror, --mirror."
        return HostError(cause, place=place, remedy=remedy, transient=transient)

    def _proxies_for(self, url: str) -> dict[str, str]:
        """By scheme, and none for a host in no_proxy."""
        variables = self._site.proxy_variables().items()
        proxies = {name.removesuffix("_proxy"): value for name, value in variables if name.islower()}
        return {} if requests.utils.should_bypass_proxies(url, no_proxy=proxies.pop("no", None)) else proxies


def basic_login(user: str, password: str) -> HTTPBasicAuth:
    """In UTF-8, as git, uv and Docker send it. requests would use Latin-1."""
    return HTTPBasicAuth(user.encode(), password.encode())


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
