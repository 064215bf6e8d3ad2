"""Reads a script or a Dockerfile as any editor may have saved it."""

import re
from pathlib import Path

from imgbuild.documents.yaml_tree import read_limited
from imgbuild.errors import UsageError


def read_text(path: Path) -> str:
    """Without a byte-order mark, and with Linux line ends."""
    text = read_limited(path).decode("utf-8-sig", errors="surrogateescape")
    if wrong := re.search("[\0\udc80-\udcff]", text):
        line = text.count("\n", 0, wrong.start()) + 1
        raise UsageError("is not UTF-8 text", place=f"{path}:{line}", remedy="Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", text)
