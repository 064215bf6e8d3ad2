"""Finds the packages of an image that must be built as components are: repositories, and sdists that need torch.

Left to itself, an installer would build such an sdist against the index's torch, which is for CUDA. The resolver would
do the same just to learn its requirements, so it is told them.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from packaging.utils import canonicalize_name

from imgbuild.errors import FailedError, UsageError
from imgbuild.matrix.git_requirements import GitRequirement
from imgbuild.matrix.requirements import name_of, parsed
from imgbuild.sources.base import Access, MetadataFiles
from imgbuild.sources.clone import cloned, git_settings
from imgbuild.sources.index import downloaded
from imgbuild.sources.metadata import DAMAGED_ARCHIVE, files_of_tar, source_metadata
from imgbuild.sources.python import UNKNOWN_VERSION, OwnBuild, Package, PackagesEntry, PythonPackages
from imgbuild.sources.setup_py import SetupPy
from imgbuild.sources.source_files import SourceFiles
from imgbuild.sources.uv import Resolver

_SWITCH = re.compile(r"FORCE_CUDA|[A-Z0-9_]+_FORCE_BUILD")


class OwnBuilds:
    def __init__(
        self, request: PythonPackages, access: Access, uv: Resolver, keep: PackagesEntry | None, place: str
    ) -> None:
        self.builds: dict[str, OwnBuild] = {}
        self.from_git: dict[str, Package] = {}
        self.urls: dict[str, str] = {}  # of those, each at its commit
        self.metadata: dict[str, dict[str, Any]] = {}  # as uv's setting dependency-metadata takes it
        self._request = request
        self._access = access
        self._uv = uv
        self._kept = keep.own_builds.values() if keep else ()
        self._versions = keep.versions if keep else {}
        self._place = place
        self._repositories: list[str] = []
        self._sdists: dict[str, OwnBuild | None] = {}  # by URL

    def add_repository(self, asked: GitRequirement) -> str:
        """Returns the requirement under the package's real name, and without the URL."""
        same = (asked.repository, asked.ref, asked.folder)
        locked = next((one.commit for one in self._kept if (one.repository, one.ref, one.folder) == same), None)
        with cloned(asked.repository, self._access.site) as clone:
            ref = re.sub(r"^refs/pull/(\d+)/head$", r"pr/\1", asked.ref).removeprefix("refs/tags/")
            commit = clone.commit_of(locked or ref.removeprefix("refs/heads/"), place=self._place)
            files = clone.files(commit)
            if build := self._with_torch(files, asked.folder):
                stated = files.pyproject(asked.folder).project.name or SetupPy(files, asked.folder).name
                name = str(canonicalize_name(stated or asked.name))
                reading = MetadataFiles(folder=asked.folder, version_from_tags=True)
                version = clone.metadata(commit, reading).version or UNKNOWN_VERSION
                self._tell_resolver(name, files, asked.folder, version=version)
        self._repositories.append(asked.repository)
        self._uv.variables = git_settings(self._repositories, self._access.site)
        url = asked.url(commit)
        if not build:
            name, version = self._uv.identify(url, place=self._place)
        if name in self._request.provided or self.urls.setdefault(name, url) != url:
            cause = f"{asked.repository} holds {name}, which the stack already has from another source"
            raise UsageError(cause, place=self._place, remedy="Keep one. A component takes a fork as its `git`.")
        source = {"repository": asked.repository, "ref": asked.ref, "commit": commit, "folder": asked.folder}
        self.builds[name] = (build or OwnBuild()).model_copy(update=source)
        self.from_git[name] = Package(version=version, sha256=())
        return name + asked.extras

    def look_ahead(self, requirements: Iterable[str]) -> None:
        """At the sdists that are asked for by name, before the resolver would try to build them."""
        others = {*self._request.provided, *self._request.leave_out, *self._request.in_base, *self.urls}
        named = [self._as_kept(text) for text in requirements if name_of(text) not in others and not parsed(text).url]
        if named and "torch" in self._request.provided:
            with suppress(FailedError):  # the resolver will say why, with all that it knows
                self.among(self._uv.files(named, place=self._place))

    def _as_kept(self, requirement: str) -> str:
        asked, version = parsed(requirement), self._versions.get(name_of(requirement))
        if not (version and asked.specifier.contains(version, prereleases=True)):
            return requirement
        return f"{asked.name}=={version}" + (f"; {asked.marker}" if asked.marker else "")

    def among(self, packages: Iterable[dict[str, Any]]) -> dict[str, OwnBuild]:
        """Those of these entries of a pylock.toml that are sdists which need torch."""
        found = {}
        for package in packages if "torch" in self._request.provided else ():
            if "wheels" not in package and (url := package["sdist"]["url"]):
                if url not in self._sdists:
                    self._sdists[url] = self._read_sdist(package["name"], url)
                if build := self._sdists[url]:
                    found[package["name"]] = build
        return found

    def _read_sdist(self, name: str, url: str) -> OwnBuild | None:
        # One that cannot be read here is left to the installer.
        with (
            downloaded(self._access, url, self._request.indexes.get(name), place=self._place) as archive,
            suppress(UsageError, *DAMAGED_ARCHIVE),
            files_of_tar(archive) as files,
        ):
            if build := self._with_torch(files, "."):
                self._tell_resolver(name, files, ".")
            return build
        return None

    def _with_torch(self, files: SourceFiles, folder: str) -> OwnBuild | None:
        setup, declared = SetupPy(files, folder), source_metadata(files, MetadataFiles(folder=folder)).build_requires
        if "torch" in self._request.provided and ("torch" in map(name_of, declared) or setup.needs("torch")):
            return OwnBuild(with_torch=True, switches=tuple(sorted(filter(_SWITCH.fullmatch, setup.strings))))
        return None

    def _tell_resolver(self, name: str, files: SourceFiles, folder: str, **fields: str) -> None:
        found = source_metadata(files, MetadataFiles(folder=folder))
        extras = {extra: list(map(parsed, texts)) for extra, texts in (found.extras or {}).items()}
        of_extras = [
            f'{str(one).partition(";")[0]} ; extra == "{extra}"' + (f" and ({one.marker})" if one.marker else "")
            for extra, requirements in extras.items()
            for one in requirements
        ]
        requires = [*(found.requires or SetupPy(files, folder).requires), *of_extras]
        self.metadata[name] = {"name": name, **fields, "requires-dist": requires, "provides-extra": list(extras)}
