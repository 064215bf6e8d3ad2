"""Which packages a tree holds, and which of them each file belongs to."""

import csv
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from email.parser import HeaderParser
from functools import cache, partial

from packaging.utils import canonicalize_name

from imgbuild.audit import tree
from imgbuild.audit.scan.snapshot import Snapshot
from imgbuild.manifest import Manifest

DEB = "deb:"


@dataclass(frozen=True)
class Distribution:
    name: str  # normalised
    version: str
    requires: tuple[str, ...]
    record: str  # its .dist-info or .egg-info


def find_owners(snapshot: Snapshot, manifest: Manifest | None = None) -> dict[str, str]:
    """The package of each file: a Python distribution's name, or `deb:NAME`."""
    resolve_folder = cache(partial(tree.resolve, snapshot))
    owners = dict(_in_trees(snapshot, manifest)) if manifest else {}
    # Python's records come last and win, being the more exact.
    for record in sorted(snapshot.texts, key=lambda path: path.endswith("/RECORD")):
        for package, path in _listed(record, snapshot.texts[record]):
            if path not in snapshot.entries:
                folder, name = posixpath.split(path)
                path = posixpath.join(resolve_folder(folder), name)
            owners[path] = package
    return owners


def _in_trees(snapshot: Snapshot, manifest: Manifest) -> Iterator[tuple[str, str]]:
    """No record lists a tree's files. One tree may lie in another, so the innermost comes last."""
    trees = {part.tree: part.distribution or name for name, part in manifest.components.items() if part.tree}
    for place, package in sorted(trees.items()):
        folder = f"{tree.resolve(snapshot, place)}/"
        yield from ((path, canonicalize_name(package)) for path in snapshot.entries if path.startswith(folder))


def _listed(record: str, text: str) -> Iterator[tuple[str, str]]:
    folder, name = posixpath.split(record)
    if name.endswith(".list"):
        package = DEB + name.removesuffix(".list").partition(":")[0]
        yield from ((package, path) for path in text.splitlines())
    elif name == "RECORD":
        site, info = posixpath.split(folder)
        package = canonicalize_name(info.removesuffix(".dist-info").rpartition("-")[0])
        lines = (line for line in text.splitlines() if line)
        try:
            yield from ((package, posixpath.join(site, row[0])) for row in csv.reader(lines))
        except csv.Error:  # The files of a corrupt record are still audited, with no owner.
            return


def find_distributions(snapshot: Snapshot, python_path: Sequence[str]) -> dict[str, list[Distribution]]:
    """Every copy of each distribution, starting with the one that Python finds first."""
    records = defaultdict(list)
    for path in (*snapshot.entries, *snapshot.links):
        if path.endswith((".dist-info", ".egg-info")):
            records[posixpath.dirname(path)].append(path)
    found: dict[str, dict[tuple[str, str], Distribution]] = defaultdict(dict)
    for folder in python_path:
        for record in sorted(records[tree.resolve(snapshot, folder)]):
            if distribution := _read_distribution(snapshot, record):
                # Links to one record, or Debian's pair of .egg-info and .dist-info, are one copy.
                home = posixpath.dirname(tree.resolve(snapshot, record))
                found[distribution.name].setdefault((home, distribution.version), distribution)
    return {name: list(copies.values()) for name, copies in found.items()}


def _read_distribution(snapshot: Snapshot, record: str) -> Distribution | None:
    texts = (tree.read_text(snapshot, path) for path in (f"{record}/METADATA", f"{record}/PKG-INFO", record))
    headers = HeaderParser().parsestr(next(filter(None, texts), ""))
    if not headers["Name"]:
        return None
    requires = tuple(map(str, headers.get_all("Requires-Dist", ())))
    return Distribution(canonicalize_name(str(headers["Name"])), str(headers["Version"]), requires, record)
