"""Records what a prebuilt base holds before anything is added, so that the audit can tell its faults from ours."""

import hashlib
import importlib.metadata
import json
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

RECORD = Path("/opt/imgbuild/base.json")


def packages() -> list[tuple[str, str]]:
    """The name and version of each copy on Python's path."""
    copies = {
        (found.metadata["Name"], found.version or "", Path(str(found.locate_file(""))).resolve())
        for found in importlib.metadata.distributions()
        if "Name" in (found.metadata or ())
    }
    return sorted((name, version) for name, version, _ in copies)


def variables() -> dict[str, str]:
    """As digests, since a value may be a credential. Docker lends a step its client's proxies, so those stay out."""
    return {
        name.decode(errors="replace"): hashlib.sha256(value).hexdigest()
        for name, value in os.environb.items()
        if not name.lower().endswith(b"_proxy")
    }


def closed_folders(places: list[Path]) -> Iterator[str]:
    """Those on the way to the places that other uids may not enter."""
    for place in places:
        for step in (place, *place.parents, *place.resolve().parents):
            if step.exists() and not step.stat().st_mode & stat.S_IXOTH:
                yield str(step.resolve())


def main() -> None:
    python = Path(sys.executable)
    path = [str(python.parent), *filter(os.path.isabs, os.get_exec_path())]
    closed = sorted(set(closed_folders([python, *map(Path, path)])))
    record = {"packages": packages(), "variables": variables(), "path": path, "closed": closed}
    RECORD.parent.mkdir(parents=True, exist_ok=True)
    RECORD.write_text(json.dumps(record, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
