"""Resolves a set of Python packages to versions and hashes."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.errors import FailedError
from imgbuild.files import DATA
from imgbuild.matrix.requirements import applies, name_of, parsed
from imgbuild.sources.base import Access
from imgbuild.sources.python import Package, PythonPackages
from imgbuild.sources.unmet import Resolved, unmet_requirements
from imgbuild.sources.uv import resolver

_RESOLVED_LINE = re.compile(r"^([\w.-]+)(\[.*\])?==(\S+) *(?:# via (.*))?$", re.M)
_FROM_URL_LINE = re.compile(r"^([\w.-]+)(\[.*\])? @ (\S+)", re.M)


def resolve_closure(
    request: PythonPackages, access: Access, *, place: str, keep: Mapping[str, str]
) -> tuple[dict[str, Package], list[str]]:
    """Also returns the provided packages' extras that it used. `keep` holds versions to stay at if they fit."""
    with resolver(access.site, python=request.python, cutoff=request.cutoff, indexes=request.indexes) as uv:
        requirements, left_out = _with_provided(request, uv.folder, place)
        for name, version in request.in_base.items():
            _write_stub(uv.folder / "base", name, version)
        (uv.folder / "left-out.txt").write_text("\n".join(left_out))
        preferred = {**request.in_base, **keep}
        (uv.folder / "resolved.txt").write_text("".join(f"{name}=={version}\n" for name, version in preferred.items()))
        settings = {
            "override-dependencies": [_override(request, name) for name in request.overrides if name not in left_out],
            "constraint-dependencies": request.constraints,
            "dependency-metadata": [{"name": name, "requires-dist": []} for name in request.no_deps],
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
            if name not in request.provided:
                raise _needs_a_component("a package", f"{name} @ {url}", place)
            used_extras += [f"{name}[{extra}]" for extra in re.findall(r"[\w.-]+", extras)]
        resolved = {
            name: Resolved(version, extras, tuple(wanted_by.split(", ")))
            for name, extras, version, wanted_by in _RESOLVED_LINE.findall(listing)
        }
        pins = []
        for name, one in resolved.items():
            if request.in_base.get(name) != one.version:
                _refuse_if_barred(name, ", ".join(one.wanted_by), place)
                pins.append(f"{name}=={one.version}")
        packages = {found["name"]: _package(found, place) for found in uv.files(pins, place=place)}
        for line in unmet_requirements(request, resolved, uv):
            access.note(line)
    return packages, used_extras


def _override(request: PythonPackages, name: str) -> str:
    """With the extras that the stack and its components ask for, because uv's override replaces those too."""
    stated = (*request.requirements, *(text for found in request.provided.values() for text in found.requires))
    extras = {
        one for text in stated if name_of(text) == name and applies(text, request.python) for one in parsed(text).extras
    }
    return name + (f"[{','.join(sorted(extras))}]" if extras else "") + request.overrides[name]


def _with_provided(request: PythonPackages, folder: Path, place: str) -> tuple[list[str], list[str]]:
    """The requirements and the packages to ignore, once those installed from elsewhere are accounted for."""
    requirements = list(_from_the_index(request, request.requirements, "its build", place))
    left_out = list(request.leave_out)
    for name, metadata in request.provided.items():
        requires = list(_from_the_index(request, metadata.requires, name, place))
        if metadata.version and name not in request.overrides:
            # A stub lets the resolver check what others ask of this package, and keeps the index's namesake out.
            stub = _write_stub(folder / "provided", name, metadata.version, requires, request.extras_on_offer.get(name))
            requirements.append(f"{name} @ {stub.as_uri()}")
        else:
            requirements += requires
            left_out.append(name)
    return requirements, left_out


def _from_the_index(request: PythonPackages, requirements: Iterable[str], asker: str, place: str) -> Iterator[str]:
    """A requirement with a URL is met by the stack's own word on that package, or else refused."""
    for text in requirements:
        if not parsed(text).url:
            yield text
        elif applies(text, request.python):
            plain = (name_of(other) for other in request.requirements if not parsed(other).url)
            if name_of(text) not in {*request.provided, *request.leave_out, *request.overrides, *plain}:
                raise _needs_a_component(asker, text, place)
            yield name_of(text)


def _needs_a_component(asker: str, requirement: str, place: str) -> FailedError:
    return FailedError(
        f"{asker} requires {requirement}, and a lock pins only packages from an index",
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
