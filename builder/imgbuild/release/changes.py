"""What differs between two images or locks."""

import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from imgbuild.engine.engine import Engine
from imgbuild.errors import UsageError
from imgbuild.lock.format import read_lock, section_as_json
from imgbuild.network.site import Site
from imgbuild.references import checked_reference
from imgbuild.release.snapshots import Snapshot, of_images, of_section
from imgbuild.reports.releases import Change

_NO_IMAGE_NAME = re.compile(r"^[./~]|\.lock$")
_HASH = re.compile(r"(?:sha256:)?([0-9a-f]{12})[0-9a-f]{20,52}")


def row_of(change: Change) -> tuple[str, str, str, str]:
    """Its kind, name, old value and new value as people read them, with hashes cut short."""
    name = f"{change.stack}: {change.name}" if change.stack else change.name
    return change.kind, name, _short(change.old), _short(change.new)


def changes_between(old: Snapshot, new: Snapshot) -> list[Change]:
    """A kind of value that only one of them knows is left out."""
    changes = []
    for kind in (kind for kind in old.values if kind in new.values):
        before, after = old.values[kind], new.values[kind]
        for name in sorted(before | after):
            if before.get(name) != after.get(name):
                link = None
                if kind == "commit" and old.repositories.get(name) == new.repositories.get(name):
                    link = compare_link(new.repositories[name], before[name], after[name])
                changes.append(Change(kind, name, before.get(name), after.get(name), link))
    return changes


def compare_link(repository: str, old: str, new: str) -> str | None:
    return _web_page(repository, f"compare/{old}...{new}")


def commit_link(repository: str, commit: str) -> str | None:
    return _web_page(repository, f"commit/{commit}")


def _web_page(repository: str, page: str) -> str | None:
    """In GitLab's form where the host's name says so, and else in GitHub's, which Gitea shares."""
    url = urlsplit(repository)
    if url.scheme not in ("http", "https"):
        return None
    host, path = url.netloc.rpartition("@")[2], url.path.rstrip("/").removesuffix(".git")
    return f"{url.scheme}://{host}{path}{'/-' if 'gitlab' in host else ''}/{page}"


def diff(old: str, new: str, engine: Engine, site: Site) -> list[Change]:
    """Each is a lock if a file of that name exists, and else an image."""
    locks = {name: _sections(Path(name)) for name in (old, new) if Path(name).is_file()}
    names = [image_name(name) for name in (old, new) if name not in locks]
    if not names:
        return [
            replace(change, stack=label)
            for label in sorted(locks[old] | locks[new])
            for change in changes_between(*(of_section(locks[name].get(label, {})) for name in (old, new)))
        ]
    snapshots = dict(zip(names, images := of_images(names, engine, site), strict=True))
    for name, sections in locks.items():
        if images[0].label not in sections:
            cause = f"locks no {images[0].label}" if images[0].label else f"{names[0]} has no lock to compare with"
            raise UsageError(cause, place=name, remedy="Compare an image with a lock of its own stack.")
        snapshots[name] = of_section(sections[images[0].label], images[0].archs)
    return changes_between(snapshots[old], snapshots[new])


def _sections(path: Path) -> dict[str, dict[str, object]]:
    return {label: section_as_json(section) for label, section in read_lock(path).items()}


def image_name(name: str, place: str = "diff") -> str:
    if _NO_IMAGE_NAME.search(name):
        raise UsageError("no such file", place=name, remedy="Name a lock file or an image.")
    return checked_reference(name, place=place)


def _short(value: str | None) -> str:
    if value is None:
        return "-"
    return found[1] if (found := _HASH.fullmatch(value)) else value
