"""Where imgbuild's own files lie, and how it writes a file safely."""

import os
import time
import uuid
from pathlib import Path

_PACKAGE = Path(__file__).parent

# A wheel carries matrix.yaml, dockerfiles/ and examples/ inside the package; a checkout has them at its root.
SHIPPED = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parents[1]
SHIPPED_MATRIX = SHIPPED / "matrix.yaml"
SHIPPED_SCHEMA = SHIPPED / "matrix.schema.json"
DOCKERFILES = SHIPPED / "dockerfiles"
PROBES = DOCKERFILES / "probes"
DATA = _PACKAGE / "data"


def home() -> Path:
    try:
        return Path.home()
    except RuntimeError:  # a container's uid may have neither HOME nor an entry in /etc/passwd
        return Path("/nonexistent")


def cache_dir() -> Path:
    """Holds only what can be made again: clones, downloads, compiled templates, logs and reports."""
    if chosen := os.environ.get("IMGBUILD_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or home() / ".cache") / "imgbuild"


def new_log_folder(subject: str) -> Path:
    folder = cache_dir() / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{subject}-{uuid.uuid4().hex[:6]}"
    folder.mkdir(parents=True)
    return folder


def write_atomically(path: Path, text: str) -> None:
    """Readers see the old file or the new one, never a part."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("w", encoding="utf-8") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
