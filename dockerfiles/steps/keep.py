"""keep.py PATH PLACE: adds a file or folder of the source to the artefact, to lie at PLACE in the image."""

import shutil
import sys
from pathlib import Path

import log
from tree import SOURCE, TREE


def main() -> None:
    path, place = sys.argv[1:]
    source, target = SOURCE / path, Path(f"{TREE}{place}")
    if not source.exists():
        log.say(f"not kept: this source has no {path}")
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        unwanted = shutil.ignore_patterns(".git", "__pycache__")
        shutil.copytree(source, target, symlinks=True, ignore=unwanted, dirs_exist_ok=True)
    else:
        shutil.copy(source, target)
    log.say(f"kept: {path} as {place}")


if __name__ == "__main__":
    main()
