"""Resolves a set of Python packages to versions and hashes."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.errors import FailedError, HostError
from imgbuild.files import DATA
from imgbuild.matrix.git_requirements import git_requirement
from imgbuild.matrix.requirements import applies, name_of, parsed
from imgbuild.network.retry import retried
from imgbuild.sources.base import Access
from imgbuild.sources.own_builds import OwnBuilds
from imgbuild.sources.python import Package, PackagesEntry, PythonPackages
from imgbuild.sources.unmet import Resolved, unmet_requirements
from imgbuild.sources.uv import Resolver, resolver

_RESOLVED_LINE = re.compile(r"^([\w.-]+)(\[.*\])?==(\S+) *(?:# via (.*))?$", re.M)
_FROM_URL_LINE = re.compile(r"^([\w.-]+)(\[.*\])? @ (\S+)", re.M)


def resolve_closure(
    request: PythonPackages, access: Access, *, place: str, keep: PackagesEntry | None
) -> PackagesEntry:
    """`keep` holds the versions and commits to stay at, if they fit."""
    with resolver(access.site, python=request.python, cutoff=request.cutoff, indexes=request.indexes) as uv:
        own = OwnBuilds(request, access, uv, keep, place)
        requirements, left_out = _with_provided(request, own, uv.folder, place)
        if request.takes_own_builds:
            own.look_ahead(requirements)
        for name, version in request.in_base.items():
            _write_stub(uv.folder / "base", name, version)
        (uv.folder / "left-out.txt").write_text("\n".join(left_out))
        preferred = {**request.in_base, **(keep.versions if keep else {})}
        (uv.folder / "resolved.txt").write_text("".join(f"{name}=={version}\n" for name, version in preferred.items()))
        overridden = [name for name in request.overrides if name not in {*left_out, *own.urls}]
        blank = {name: {"name": name, "requires-dist": []} for name in request.no_deps}
        settings = {
            "override-dependencies": [_override(request, name) for name in overridden],
            "constraint-dependencies": [text for text in request.constraints if name_of(text) not in own.urls],
            "dependency-metadata": list((own.metadata | blank).values()),
        }
        options = [
            "--excludes=left-out.txt",
            "--annotation-style=line",
            "--no-strip-extras",
            "--refresh",  # uv would trust its copy of an index's page for minutes
            *(["--find-links=base"] if request.in_base else []),
        ]
        listing = uv.compile(requirements, "resolved.txt", *options, place=place, settings=settings)
        used_extras = []
        for name, extras, url in _FROM_URL_LINE.findall(listing):
            if name in request.provided:
                used_extras += [f"{name}[{extra}]" for extra in re.findall(r"[\w.-]+", extras)]
            elif name not in own.urls:
                raise _needs_a_component("a package", f"{name} @ {url}", place)
        resolved = {
            name: Resolved(version, extras, tuple(wanted_by.split(", ")))
            for name, extras, version, wanted_by in _RESOLVED_LINE.findall(listing)
        }
        pins = []
        for name, one in resolved.items():
            if request.in_base.get(name) != one.version:
                _refuse_if_barred(name, ", ".join(one.wanted_by), place)
                pins.append(f"{name}=={one.version}")
        files = _files_of(pins, uv, place)
        builds = own.builds | own.among(files) if request.takes_own_builds else {}
        for line in unmet_requirements(request, resolved, uv):
            access.note(line)
    return PackagesEntry(
        kind="python",
        request=request.digest,
        packages={found["name"]: _package(found, place) for found in files} | own.from_git,
        own_builds=builds,
        extras=request.digests_of(used_extras),
    )


def _files_of(pins: list[str], uv: Resolver, place: str) -> list[dict[str, Any]]:
    """While a release is being published, one of an index's servers may list it before another does."""
    options: list[str] = []

    def attempt() -> list[dict[str, Any]]:
        try:
            return uv.files(pins, *options, place=place)
        except FailedError as error:
            options[:] = ["--refresh"]
            cause = f"the package index lacks a version that it has just offered, so {error.cause}"
            raise HostError(cause, place=place, remedy="Try again in a few minutes.", transient=True) from error

    return retried(attempt)


def _override(request: PythonPackages, name: str) -> str:
    """With the extras that the stack and its components ask for, because uv's override replaces those too."""
    stated = (*request.requirements, *(text for found in request.provided.values() for text in found.requires))
    extras = {
        one for text in stated if name_of(text) == name and applies(text, request.python) for one in parsed(text).extras
    }
    return name + (f"[{','.join(sorted(extras))}]" if extras else "") + request.overrides[name]


def _with_provided(request: PythonPackages, own: OwnBuilds, folder: Path, place: str) -> tuple[list[str], list[str]]:
    """The requirements and the packages to ignore, once those installed from elsewhere are accounted for."""
    requirements = list(_without_urls(request, own, request.requirements, "its build", place))
    left_out = list(request.leave_out)
    for name, metadata in request.provided.items():
        requires = list(_without_urls(request, own, metadata.requires, name, place))
        if metadata.version and name not in request.overrides:
            # A stub lets the resolver check what others ask of this package, and keeps the index's namesake out.
            stub = _write_stub(folder / "provided", name, metadata.version, requires, request.extras_on_offer.get(name))
            requirements.append(f"{name} @ {stub.as_uri()}")
        else:
            requirements += requires
            left_out.append(name)
    return [*requirements, *(f"{name} @ {url}" for name, url in own.urls.items())], left_out


def _without_urls(
    request: PythonPackages, own: OwnBuilds, requirements: Iterable[str], asker: str, place: str
) -> Iterator[str]:
    """A requirement with a URL is met by the stack's own word on that package, or built from git, or else refused."""
    for text in requirements:
        if not parsed(text).url:
            yield text
        elif applies(text, request.python):
            stated = (name_of(other) for other in request.requirements if other != text)
            is_settled = name_of(text) in {*request.provided, *request.leave_out, *request.overrides, *stated}
            repository = git_requirement(text) if request.takes_own_builds else None
            if repository and (text in request.requirements or not is_settled):
                yield own.add_repository(repository)
            elif is_settled:
                yield name_of(text)
            else:
                raise _needs_a_component(asker, text, place)


def _needs_a_component(asker: str, requirement: str, place: str) -> FailedError:
    return FailedError(
        f"{asker} requires {requirement}, and a lock cannot pin that",
        place=place,
        remedy=f"Make {name_of(requirement)} a component with `git`, `wheel` or `path`, or add it to `leave_out`.",
    )


def _write_stub(
    folder: Path,
    name: str,
    version: str,
    requires: Iterable[str] = (),
    extras: Mapping[str, Iterable[str]] | None = None,
) -> Path:
    """A wheel that holds metadata and nothing else."""
    folder.mkdir(exist_ok=True)
    stem = f"{name.replace('-', '_')}-{version}"
    headers = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    headers += [f"Requires-Dist: {requirement}" for requirement in requires]
    for extra, requirements in (extras or {}).items():
        headers += [f"Provides-Extra: {extra}", *(f'Requires-Dist: {one} ; extra == "{extra}"' for one in requirements)]
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(headers) + "\n")
    return path


def _refuse_if_barred(name: str, wanted_by: str, place: str) -> None:
    for bar in read_yaml(DATA / "barred-packages.yaml")["barred"]:
        if any(fnmatch(name, pattern) for pattern in bar["names"]) and name not in bar.get("except", []):
            askers = re.sub(r"imgbuild-image \(pyproject.toml\)", "the stack", wanted_by)
            raise FailedError(
                f"{name} would come from the index, for {askers}. {bar['reason']}",
                place=place,
                remedy=f"Add {name} to `leave_out`, or pin a ROCm build of it.",
            )


def _package(found: dict[str, Any], place: str) -> Package:
    files = found.get("wheels") or [found["sdist"]]
    hashes = {file.get("hashes", {}).get("sha256") for file in files}
    if None in hashes:
        raise FailedError(f"the index gives no sha256 for {found['name']}", place=place)
    return Package(version=found["version"], sha256=tuple(sorted(hashes)))
