"""Finds the libraries with GPU code in Python packages, with the audit's scanner, which lies beside the probes."""

import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

# The libraries of torch and ROCm, and a wheel's copies of them. They choose among kernels in their own ways.
_VENDORS = ("*/torch/lib/*", "*/_rocm_sdk_*", "*.libs/*")
_LARGEST_BUNDLE = 1 << 40


@dataclass(frozen=True)
class Extension:
    path: str
    targets: tuple[str, ...]


def find_extensions(owners: Iterable[str] | None) -> list[Extension]:
    """`owners` are distributions' names and folders. None stands for every package."""
    files = (
        file for owner in (map(str, _package_folders()) if owners is None else owners) for file in _files_of(owner)
    )
    libraries = {file.resolve() for file in files if file.is_file() and ".so" in file.suffixes}
    found = []
    for library in sorted(libraries):
        if owners or not any(fnmatchcase(str(library), pattern) for pattern in _VENDORS):
            contents = _scan(library)
            if contents.needed is not None and not contents.loose and contents.targets:
                found.append(Extension(str(library), tuple(sorted(contents.targets))))
    return found


def targets_at(address: int) -> tuple[str, ...]:
    """Those of a bundle in this process's memory."""
    from scan.bundle import BundleReader
    from scan.span import Span

    with Path("/proc/self/mem").open("rb", buffering=0) as memory:
        return tuple(sorted(next(BundleReader(0).read(Span(memory, address, _LARGEST_BUNDLE))).targets))


def archs_known_to(runtime: str) -> list[str]:
    return list(_scan(Path(runtime)).known_archs)


def _package_folders() -> Iterator[Path]:
    yield from (Path(folder) for folder in sys.path[1:] if Path(folder).is_dir())
    # An editable install may map its packages through a finder, and so stay off the path.
    for package in importlib.metadata.distributions():
        if (origin := package.read_text("direct_url.json")) and '"editable": true' in origin:
            for name in (package.read_text("top_level.txt") or "").split():
                spec = importlib.util.find_spec(name)
                yield from map(Path, (spec and spec.submodule_search_locations) or ())


def _files_of(owner: str) -> Iterator[Path]:
    if owner.startswith("/"):
        return Path(owner).rglob("*.so*")
    return (Path(file.locate()) for file in importlib.metadata.files(owner) or ())


def _scan(file: Path) -> Any:
    from scan.binary import read_binary
    from scan.span import Span

    with file.open("rb") as stream:
        return read_binary(Span(stream, 0, file.stat().st_size), 0, file.name)
