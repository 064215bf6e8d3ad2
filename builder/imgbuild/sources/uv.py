"""Calls uv's resolver, for the image's Python and with the site's settings."""

import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import tomli_w
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from imgbuild.errors import FailedError, HostError
from imgbuild.files import cache_dir
from imgbuild.network.site import Site
from imgbuild.sources.python import UNKNOWN_VERSION

_PLATFORM = "x86_64-manylinux_2_35"  # Ubuntu 22.04, the oldest base that ROCm 7 supports
_OWN_PYTHON = ("--python", sys.executable, "--no-python-downloads")
_RESOLVER_SETTING = re.compile(r"UV_(?!CACHE_DIR|HTTP_|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST|KEYRING|INDEX_\w+_)")
_NETWORK_TROUBLE = ("Failed to fetch", "error sending request", "401 Unauthorized", "403 Forbidden")


def index_url(site: Site) -> str:
    """The package index: the site's, or else the one that uv would use."""
    return site.mirrored(site.index_url or _uvs_own_index())


@cache
def _uvs_own_index() -> str:
    command = [find_uv_bin(), "pip", "compile", "-", "--offline", "--no-header", "--emit-index-url", *_OWN_PYTHON]
    done = subprocess.run([*command, "--no-cache"], input="", capture_output=True, text=True, errors="replace", cwd="/")
    if done.returncode:
        raise HostError(f"uv cannot say which index it uses: {done.stderr.strip()}", remedy="Pass --index-url.")
    return done.stdout.split()[1]


def python_releases() -> list[str]:
    """Those of CPython that this uv has heard of."""
    command = [find_uv_bin(), "python", "list", "cpython", "--only-downloads", "--output-format=json"]
    done = subprocess.run([*command, "--offline", "--no-config", "--no-cache"], capture_output=True, text=True)
    if done.returncode:
        raise HostError(f"uv cannot list Python's releases: {done.stderr.strip()}")
    return [release["version"] for release in json.loads(done.stdout)]


class Resolver:
    def __init__(self, folder: Path, site: Site, python: str, cutoff: str | None, indexes: Mapping[str, str]) -> None:
        self.folder = folder
        self.variables: dict[str, str] = {}
        self._site = site
        self._python = python
        self._cutoff = cutoff
        self._indexes = indexes

    def compile(
        self, requirements: Sequence[str], output: str, *options: str, place: str, settings: Mapping[str, Any]
    ) -> str:
        """What uv writes to the file `output`. Versions that the file already holds are preferred."""
        named = {canonicalize_name(Requirement(text).name) for text in requirements}
        private = {name: url for name, url in self._indexes.items() if name in named}
        # The cut-off is per package, because an index that publishes no dates would otherwise offer nothing.
        undated = {"exclude-newer-package": dict.fromkeys(private, False)} if self._cutoff and private else {}
        tool = {
            "index": [
                {"name": name, "url": self._site.mirrored(url), "explicit": True} for name, url in private.items()
            ],
            "sources": {name: {"index": name} for name in private},
            **undated,
            **settings,
        }
        project = {"name": "imgbuild-image", "version": "0", "dependencies": list(requirements)}
        (self.folder / "pyproject.toml").write_text(tomli_w.dumps({"project": project, "tool": {"uv": tool}}))
        done = subprocess.run(
            [
                *(find_uv_bin(), "pip", "compile", "pyproject.toml", "--quiet", "--no-header", "--color=never"),
                *("--python-version", self._python, "--python-platform", _PLATFORM, *_OWN_PYTHON),
                *(["--exclude-newer", f"{self._cutoff}T23:59:59Z"] if self._cutoff else []),
                *("--output-file", output, *options),
            ],
            cwd=self.folder,
            env=self._environment(),
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise self._failure(self._site.redacted(done.stderr.strip()), place)
        return (self.folder / output).read_text()

    def files(self, requirements: Sequence[str], *options: str, place: str) -> list[dict[str, Any]]:
        """The pylock.toml entries of just these packages: their files for the image's platform, with hashes."""
        # Stating that they need nothing keeps uv from building an sdist to find out.
        blank = [{"name": Requirement(text).name, "requires-dist": []} for text in requirements]
        (self.folder / "pylock.toml").unlink(missing_ok=True)  # or its versions would be preferred
        lock = self.compile(
            requirements, "pylock.toml", "--no-deps", *options, place=place, settings={"dependency-metadata": blank}
        )
        packages: list[dict[str, Any]] = tomllib.loads(lock).get("packages", [])
        return packages

    def identify(self, url: str, *, place: str) -> tuple[str, str]:
        """The name and version of the package at a URL."""
        (self.folder / "unnamed.in").write_text(url)
        lock = self.compile([], "pylock.unnamed.toml", "unnamed.in", "--no-deps", "--upgrade", place=place, settings={})
        [package] = tomllib.loads(lock)["packages"]
        return package["name"], package.get("version", UNKNOWN_VERSION)

    def _environment(self) -> dict[str, str]:
        # The host's own uv settings must not shape a lock that the image's uv will install without them.
        inherited = {name: value for name, value in os.environ.items() if not _RESOLVER_SETTING.match(name)}
        (self.folder / "uv").mkdir(exist_ok=True)
        (self.folder / "uv/uv.toml").touch()
        inherited |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS"), str(self.folder))
        inherited.setdefault("UV_CACHE_DIR", str(cache_dir() / "uv"))  # a batch node's home may be read-only
        inherited["UV_NO_GITHUB_FAST_PATH"] = "1"  # GitHub's API is not behind the site's mirrors
        return {**inherited, **self._site.variables(), **self.variables, "UV_DEFAULT_INDEX": index_url(self._site)}

    @staticmethod
    def _failure(message: str, place: str) -> HostError | FailedError:
        if any(sign in message for sign in _NETWORK_TROUBLE):
            return HostError(
                f"cannot use the package index\n{message}",
                place=place,
                remedy="Check the network, --index-url, --netrc and --ca-bundle.",
            )
        return FailedError(
            f"the Python packages do not resolve\n{message}",
            place=place,
            remedy="Change a pin or the stack's `cutoff`, or settle the conflict with `overrides` or `leave_out`. "
            "On an index that publishes no upload times, a `cutoff` hides everything.",
        )


@contextmanager
def resolver(site: Site, *, python: str, cutoff: str | None, indexes: Mapping[str, str]) -> Iterator[Resolver]:
    with tempfile.TemporaryDirectory(prefix="imgbuild-") as folder:
        yield Resolver(Path(folder), site, python, cutoff, indexes)
