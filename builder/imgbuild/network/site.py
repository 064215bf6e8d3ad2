"""Site settings: how this machine reaches the world. They never enter a key, a layer or a log."""

import netrc
import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt

from imgbuild.credentials import without_credentials
from imgbuild.documents.models import Model, validate
from imgbuild.documents.yaml_tree import Text, read_yaml
from imgbuild.errors import UsageError
from imgbuild.files import home

CA_VARIABLES = ("SSL_CERT_FILE", "GIT_SSL_CAINFO", "PIP_CERT", "REQUESTS_CA_BUNDLE")
MOST_SHARES = 256  # each is a mount of the last build

_MAX_SECRET_BYTES = 500 * 1024  # BuildKit's limit
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")
_USERINFO = re.compile(r"(?<=://)[^/\s]+@")


def _secret_file(value: Any) -> Any:
    if not isinstance(value, Text):
        return value
    path = value.as_path()
    if not path.is_file():
        raise ValueError(f"{path} is not a file")
    if path.stat().st_size > _MAX_SECRET_BYTES:
        raise ValueError(f"{path} is larger than the 500 KiB that BuildKit allows a secret")
    return path


def _words(value: Any) -> Any:
    return value.split() if isinstance(value, str) else value


def _rewrites(value: Any) -> Any:
    value = _words(value)
    if not isinstance(value, list):
        return value
    if not all(isinstance(pair, str) and "=" in pair for pair in value):
        raise ValueError("expected FROM=TO")
    return dict(pair.split("=", 1) for pair in value)


def _ccache_url(value: str) -> str:
    if not value.startswith(("redis://", "http://")):
        raise ValueError("must start with redis:// or http://; ccache fails every compile on anything else")
    return value


def _usable_if_a_url(value: str) -> str:
    try:
        _ = urlsplit(value).port
    except ValueError:
        raise ValueError("is not a URL. In a password, write / # ? [ ] as %2F %23 %3F %5B %5D") from None
    return value


def _matching(pattern: str, expected: str) -> AfterValidator:
    """Its message never quotes the value, which may hold a password."""

    def check(value: str) -> str:
        if not (re.fullmatch(pattern, value) and value.isprintable()):
            raise ValueError(f"expected {expected}")
        return value

    return AfterValidator(check)


_File = Annotated[Path, BeforeValidator(_secret_file)]
_Word = Annotated[str, _matching(r"[^\s-]\S*", "one word that does not start with a dash")]
_Address = Annotated[_Word, AfterValidator(_usable_if_a_url)]
_Repository = Annotated[
    str, _matching(r"[a-z0-9][\w.:-]*(/[a-z0-9][a-z0-9._-]*)+", "REGISTRY/REPOSITORY; credentials go to `docker login`")
]


class Site(Model):
    network: Literal["default", "host", "none"] = "default"
    ca_bundle: _File | None = None
    netrc: _File | None = None
    proxy: _Address | None = None
    index_url: _Address | None = None
    mirrors: Annotated[dict[_Word, _Address], BeforeValidator(_rewrites)] = {}
    store: _Repository | None = None
    store_read_only: bool = False
    remote_ccache: Annotated[_Word, AfterValidator(_ccache_url)] | None = None
    builders: Annotated[tuple[_Word, ...], BeforeValidator(_words)] = ()
    shares: Annotated[int, Field(ge=1, le=MOST_SHARES)] = 1
    max_jobs: PositiveInt | None = None

    def mirrored(self, address: str) -> str:
        """The longest matching prefix decides."""
        prefix = max((prefix for prefix in self.mirrors if address.startswith(prefix)), key=len, default=None)
        return address if prefix is None else self.mirrors[prefix] + address.removeprefix(prefix)

    def proxy_variables(self) -> dict[str, str]:
        """In upper and in lower case, because tools disagree on which they read."""
        found = {name: os.environ.get(name) or os.environ.get(name.upper()) for name in _PROXY_VARIABLES}
        if self.proxy:
            found |= {"http_proxy": self.proxy, "https_proxy": self.proxy}
        return {spelling: value for name, value in found.items() if value for spelling in (name, name.upper())}

    def variables(self) -> dict[str, str]:
        """The proxy, certificates and logins as the variables that git, uv, pip and Python's libraries read."""
        files = {**dict.fromkeys(CA_VARIABLES, self.ca_bundle), "NETRC": self.netrc}
        return self.proxy_variables() | {name: str(path) for name, path in files.items() if path}

    def git_rewrites(self) -> list[tuple[str, str]]:
        return [(f"url.{mirror}.insteadOf", prefix) for prefix, mirror in self.mirrors.items() if "://" in prefix]

    def login(self, url: str) -> tuple[str, str] | None:
        return self.logins.get(urlsplit(url).hostname or "")

    def redacted(self, text: str) -> str:
        text = without_credentials(text)
        for password in self._passwords:
            text = text.replace(password, "***")
        return text

    @cached_property
    def logins(self) -> dict[str, tuple[str, str]]:
        return read_netrc(self.netrc) if self.netrc else {}

    @cached_property
    def _passwords(self) -> list[str]:
        urls = [self.index_url, self.remote_ccache, *self.mirrors.values(), *self.proxy_variables().values()]
        written = [found[0][:-1].split(":", 1)[-1] for url in urls if url and (found := _USERINFO.search(url))]
        passwords = {*written, *map(unquote, written), *(password for _, password in self.logins.values())}
        return sorted(filter(None, passwords), key=len, reverse=True)


def read_netrc(path: Path) -> dict[str, tuple[str, str]]:
    try:
        hosts = netrc.netrc(str(path)).hosts
    except netrc.NetrcParseError as error:
        # The parser's own message may quote a password.
        raise UsageError("is not a netrc file", place=f"{path}:{error.lineno}") from None
    except UnicodeError:
        raise UsageError("is not UTF-8 text", place=str(path), remedy="Save it as UTF-8.") from None
    return {host: (login, password or "") for host, (login, _, password) in hosts.items()}


def git_config_environment(settings: list[tuple[str, str]]) -> dict[str, str]:
    """Git settings as variables, which no command line or config file shows."""
    environment = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return environment


def credential_files(site: Site) -> frozenset[Path]:
    """The files in which this machine keeps logins, whether or not they exist."""
    docker = Path(os.environ.get("DOCKER_CONFIG") or home() / ".docker") / "config.json"
    files = [site.netrc, os.environ.get("NETRC"), home() / ".netrc", docker, _config_file()]
    return frozenset(Path(os.path.realpath(path)) for path in files if path)


def _config_file() -> Path:
    config_home = Path(os.environ.get("XDG_CONFIG_HOME") or home() / ".config")
    return Path(os.environ.get("IMGBUILD_CONFIG") or config_home / "imgbuild" / "config.yaml")


def load_site(flags: Mapping[str, Any]) -> Site:
    """A flag wins over an IMGBUILD_* variable, and that over the config file."""
    config = _config_file()
    tree = read_yaml(config) if os.environ.get("IMGBUILD_CONFIG") or os.access(config, os.F_OK) else {}
    for name in Site.model_fields:
        variable, flag = f"IMGBUILD_{name.upper()}", flags.get(name)
        if flag:
            text = " ".join(flag) if isinstance(flag, tuple) else str(flag)
            tree[name] = Text(text, "the command line", Path())
        elif os.environ.get(variable):
            tree[name] = Text(os.environ[variable], variable, Path())
    return validate(Site, tree, place=str(config))
