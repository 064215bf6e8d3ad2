"""Finds the requirements that an override leaves unmet. Each may mean a package that will not load."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from imgbuild.errors import FailedError
from imgbuild.matrix.requirements import applies, name_of, parsed
from imgbuild.sources.python import PythonPackages
from imgbuild.sources.uv import Resolver


@dataclass(frozen=True)
class Resolved:
    version: str
    extras: str  # as in a requirement: empty, or such as [default]
    wanted_by: tuple[str, ...]


def unmet_requirements(request: PythonPackages, resolved: Mapping[str, Resolved], uv: Resolver) -> Iterator[str]:
    for name in sorted(request.overrides.keys() & resolved.keys()):
        version = resolved[name].version
        for asker, limit in (*_stated(request, name, version), *_on_index(request, name, resolved, uv)):
            yield f"{asker} asks for {limit}, but an override gives it {name} {version}"


def _stated(request: PythonPackages, name: str, version: str) -> Iterator[tuple[str, str]]:
    """The unmet requirements of the stack itself, and of the packages whose metadata the lock holds."""
    askers = {"the stack": request.requirements} | {asker: found.requires for asker, found in request.provided.items()}
    for asker, texts in askers.items():
        for text in texts:
            limit = parsed(text).specifier
            if (
                name_of(text) == name
                and applies(text, request.python)
                and not limit.contains(version, prereleases=True)
            ):
                yield asker, f"{name}{limit}"


def _on_index(
    request: PythonPackages, name: str, resolved: Mapping[str, Resolved], uv: Resolver
) -> Iterator[tuple[str, str]]:
    """uv shows a package's requirement only when it is not met, so each asker is tried alone against the version."""
    for asker in resolved[name].wanted_by:
        if asker not in resolved or request.in_base.get(asker) == resolved[asker].version:
            continue
        others = {*resolved, *request.provided, *request.leave_out} - {asker, name}
        (uv.folder / "others.txt").write_text("\n".join(others))
        pair = [f"{asker}{resolved[asker].extras}=={resolved[asker].version}", f"{name}=={resolved[name].version}"]
        # The overridden version may be one that only the base has.
        options = ["--excludes=others.txt", *(["--find-links=base"] if request.in_base else [])]
        try:
            uv.compile(pair, "pair.txt", *options, place="", settings={})
        except FailedError as conflict:
            said = " ".join(conflict.cause.split())
            limit = re.search(rf"depends on {re.escape(name)}(?:{{.*?}})?([<>=!~]\S*[\w*])", said)
            yield f"{asker} {resolved[asker].version}", name + limit[1] if limit else f"another {name}"
