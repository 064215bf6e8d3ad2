"""Site settings as the BuildKit secrets that dockerfiles/steps reads."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from imgbuild.network.site import Site, git_config_environment
from imgbuild.sources.uv import index_url

_NETRC_HELPER = """
import netrc, os, sys
host = dict(line.strip().partition("=")[::2] for line in sys.stdin)["host"].partition(":")[0]
if sys.argv[1] == "get" and (login := netrc.netrc(os.environ["NETRC"]).hosts.get(host)):
    print(f"username={login[0]}\\npassword={login[2]}")
"""


def site_secrets(site: Site) -> dict[str, str | Path]:
    """The secrets that a build step which downloads is given."""
    files = {name: path for name, path in (("ca", site.ca_bundle), ("netrc", site.netrc)) if path}
    return {"site": as_exports(_site_variables(site)), **files}


def step_environment(site: Site) -> dict[str, str]:
    """The same settings, for a step that runs on the host."""
    return {name: str(value) for name, value in _site_variables(site).items() if value} | site.variables()


def _site_variables(site: Site) -> dict[str, object]:
    mirrors = sorted(((old, new) for old, new in site.mirrors.items() if "://" in old), key=lambda pair: -len(pair[0]))
    index = index_url(site)
    return {
        **site.proxy_variables(),
        **git_config_environment([*site.git_rewrites(), *_git_logins(site)]),
        "IMGBUILD_REWRITES": "\n".join(f"{old} {new}" for old, new in mirrors),
        "IMGBUILD_APT_LOGINS": _apt_logins(site),
        "UV_DEFAULT_INDEX": index,
        "PIP_INDEX_URL": index,
        "PIP_TRUSTED_HOST": urlsplit(index).hostname if index.startswith("http://") else None,
    }


def _git_logins(site: Site) -> list[tuple[str, str]]:
    """Git leaves a netrc to curl, and some versions of that read only ASCII. A helper is asked once curl has failed."""
    if all("".join(login).isascii() for login in site.logins.values()):
        return []
    return [("credential.helper", f"!python3 -c {shlex.quote(_NETRC_HELPER)}")]


def _apt_logins(site: Site) -> str:
    """apt uses a netrc entry over plain HTTP only if the entry says so."""
    return "\n".join(
        f"machine {scheme}://{host} login {login} password {password}"
        for host, (login, password) in site.logins.items()
        for scheme in ("http", "https")
    )


def as_exports(variables: Mapping[str, object]) -> str:
    return "".join(f"export {name}={shlex.quote(str(value))}\n" for name, value in variables.items() if value)
