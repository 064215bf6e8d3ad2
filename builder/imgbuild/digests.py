"""Hashes of data and of files."""

import hashlib
import json
from pathlib import Path
from typing import Any


def digest(data: Any) -> str:
    """A hash of JSON data that ignores the order of its keys."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:32]


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
