"""Answers questions about a snapshot as the kernel would about the real files."""

import posixpath
import stat
from collections.abc import Sequence

from imgbuild.audit.scan.snapshot import Snapshot

_MAX_LINKS = 40


def visited(snapshot: Snapshot, path: str) -> list[str]:
    """Each folder that is entered on the way to an absolute path, then the place where it ends."""
    trail, current, links = [], "/", 0
    parts = path.split("/")[::-1]
    while parts:
        if (part := parts.pop()) in ("", "."):
            continue
        trail.append(current)
        step = posixpath.dirname(current) if part == ".." else posixpath.join(current, part)
        if (target := snapshot.links.get(step)) and links < _MAX_LINKS:
            links += 1
            parts += target.split("/")[::-1]
            current = "/" if target.startswith("/") else current
        else:
            current = step
    return [*trail, current]


def resolve(snapshot: Snapshot, path: str) -> str:
    return visited(snapshot, path)[-1]


def read_text(snapshot: Snapshot, path: str) -> str | None:
    return snapshot.texts.get(resolve(snapshot, path))


def mode(snapshot: Snapshot, resolved: str) -> int:
    """0 where there is nothing."""
    return snapshot.entries.get(resolved, (0, 0))[0]


def which(snapshot: Snapshot, program: str, folders: Sequence[str]) -> str | None:
    for path in [program] if "/" in program else [f"{folder}/{program}" for folder in folders]:
        found = mode(snapshot, resolve(snapshot, path))
        if stat.S_ISREG(found) and found & stat.S_IXUSR:
            return path
    return None
