"""What differs between two images or locks."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from imgbuild.errors import UsageError
from imgbuild.lock.format import read_lock, section_as_json
from imgbuild.network.site import Site
from imgbuild.references import checked_reference
from imgbuild.release.snapshots import Snapshot, of_images, of_section

_NO_IMAGE_NAME = re.compile(r"^[./~]|\.lock$")
_HASH = re.compile(r"(?:sha256:)?([0-9a-f]{12})[0-9a-f]{20,52}")


@dataclass(frozen=True)
class Change:
    kind: str
    name: str
    old: str | None
    new: str | None
    compare: str | None = None  # a web page with the commits between the two
    stack: str | None = None  # STACK/TOOLCHAIN, between two locks

    @property
    def row(self) -> tuple[str, str, str, str]:
        """For people: hashes are cut short."""
        name = f"{self.stack}: {self.name}" if self.stack else self.name
        return self.kind, name, _short(self.old), _short(self.new)


def changes_between(old: Snapshot, new: Snapshot) -> list[Change]:
    """In the kinds that both know."""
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
    """In GitLab's form where the host's name says so, and else in GitHub's, which Gitea shares."""
    url = urlsplit(repository)
    if url.scheme not in ("http", "https"):
        return None
    host, path = url.netloc.rpartition("@")[2], url.path.rstrip("/").removesuffix(".git")
    return f"{url.scheme}://{host}{path}{'/-' if 'gitlab' in host else ''}/compare/{old}...{new}"


def diff(old: str, new: str, site: Site) -> list[Change]:
    """Each is a lock if a file of that name exists, and else an image."""
    locks = {name: _sections(Path(name)) for name in (old, new) if Path(name).is_file()}
    names = [_image_name(name) for name in (old, new) if name not in locks]
    if not names:
        return [
            replace(change, stack=label)
            for label in sorted(locks[old] | locks[new])
            for change in changes_between(*(of_section(locks[name].get(label, {})) for name in (old, new)))
        ]
    snapshots = dict(zip(names, images := of_images(names, site), strict=True))
    for name, sections in locks.items():
        if images[0].label not in sections:
            cause = f"locks no {images[0].label}" if images[0].label else f"{names[0]} has no lock to compare with"
            raise UsageError(cause, place=name, remedy="Compare an image with a lock of its own stack.")
        snapshots[name] = of_section(sections[images[0].label], images[0].archs)
    return changes_between(snapshots[old], snapshots[new])


def _sections(path: Path) -> dict[str, dict[str, object]]:
    return {label: section_as_json(section) for label, section in read_lock(path).items()}


def _image_name(name: str) -> str:
    if _NO_IMAGE_NAME.search(name):
        raise UsageError("no such file", place=name, remedy="Name a lock file or an image.")
    return checked_reference(name, place="diff")


def _short(value: str | None) -> str:
    if value is None:
        return "-"
    return found[1] if (found := _HASH.fullmatch(value)) else value
