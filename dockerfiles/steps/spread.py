"""spread.py COUNT FOLDER: divides the large files under /opt into lists of about equal size, one for each layer."""

import heapq
import os
import stat
import sys
from collections import defaultdict
from pathlib import Path

LARGE_BYTES = 1 << 20


def spread(root: Path, count: int) -> list[list[str]]:
    """The hard links of a file stay together."""
    names: dict[tuple[int, int], list[str]] = defaultdict(list)
    for path in (Path(folder, file) for folder, _, files in os.walk(root / "opt") for file in files):
        if stat.S_ISREG((status := path.lstat()).st_mode) and status.st_size >= LARGE_BYTES:
            names[status.st_size, status.st_ino].append(str(path.relative_to(root)))
    layers: list[tuple[int, list[str]]] = [(0, [])] * count
    for size, links in sorted(((size, sorted(links)) for (size, _), links in names.items()), reverse=True):
        taken, files = layers[0]
        heapq.heapreplace(layers, (taken + size, files + links))
    return sorted(files for _, files in layers)


def main() -> None:
    (folder := Path(sys.argv[2])).mkdir()
    for number, files in enumerate(spread(Path("/"), int(sys.argv[1])), 1):
        (folder / str(number)).write_bytes(b"".join(os.fsencode(file) + b"\0" for file in files))


if __name__ == "__main__":
    main()
