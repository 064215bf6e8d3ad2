"""fingerprints.py NAME: lists the source's files before any patch, so that `run --edit` can tell what has changed."""

import hashlib
import json
import os
import sys
from pathlib import Path

from tree import SOURCE, TREE


def main() -> None:
    found = {}
    for parent, folders, files in os.walk(SOURCE):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in files if name != ".git"):
            if path.is_file() and not path.is_symlink():
                found[str(path.relative_to(SOURCE))] = fingerprint(path)
    (record := TREE / f"opt/imgbuild/sources/{sys.argv[1]}.json").parent.mkdir(parents=True)
    record.write_text(json.dumps(found, sort_keys=True))


def fingerprint(path: Path) -> str:
    checksum = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum.update(block)
    return checksum.hexdigest()[:16]


if __name__ == "__main__":
    main()
