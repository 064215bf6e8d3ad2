"""The host folders that a container shares, and the variables that tell it where they are."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ruamel.yaml import YAML

from imgbuild.errors import UsageError
from imgbuild.files import DATA, cache_dir, home

_HUGGING_FACE = "/cache/huggingface"
_JIT = "/cache/jit"
# These keep their host path, so that a path typed on the host also holds inside.
_NAMED_FOLDERS = ("MODEL_DIR", "DATA_DIR")
_NAMED_CACHES = ("HF_HUB_CACHE", "HF_DATASETS_CACHE")


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    read_only: bool = False
    is_cache: bool = False  # made when it is missing
    env: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if ":" in f"{self.source}{self.target}":
            raise UsageError(
                "a path with a colon cannot be mounted", place=str(self.source), remedy="Name a link to it instead."
            )

    def __str__(self) -> str:
        return f"{self.source}:{self.target}{':ro' if self.read_only else ''}"


def standard_mounts(environ: Mapping[str, str], *, jit_cache: Path) -> list[Mount]:
    user_cache = environ.get("XDG_CACHE_HOME") or f"{environ.get('HOME') or home()}/.cache"
    hugging_face = _absolute(environ.get("HF_HOME") or f"{user_cache}/huggingface")
    jit_folders = YAML(typ="safe").load(DATA / "jit-caches.yaml")
    mounts = [
        Mount(hugging_face, _HUGGING_FACE, is_cache=True, env={"HF_HOME": _HUGGING_FACE}),
        Mount(jit_cache, _JIT, is_cache=True, env={name: f"{_JIT}/{folder}" for name, folder in jit_folders.items()}),
    ]
    for name in (*_NAMED_CACHES, *_NAMED_FOLDERS):
        if written := environ.get(name):
            is_cache = name in _NAMED_CACHES
            source = _absolute(written) if is_cache else _existing(written, place=name)
            mounts.append(Mount(source, str(source), is_cache=is_cache, env={name: str(source)}))
    return mounts


def jit_caches() -> Path:
    return cache_dir() / "jit"


def jit_cache(image: str, archs: Iterable[str]) -> Path:
    """One folder for each image and kind of GPU, since what was compiled for one fails to load on another."""
    return jit_caches() / "-".join([hashlib.sha256(image.encode()).hexdigest()[:16], *sorted(set(archs))])


def parse_volume(written: str) -> Mount:
    """Reads SOURCE[:TARGET][:ro]."""
    source, *rest = written.split(":")
    mode = rest.pop() if rest and rest[-1] in ("ro", "rw") else "rw"
    if not source or len(rest) > 1 or (rest and not rest[0].startswith("/")):
        raise UsageError(
            f"cannot read '{written}'", place="--volume", remedy="Write SOURCE[:TARGET][:ro], with an absolute TARGET."
        )
    path = _existing(source, place="--volume")
    return Mount(path, rest[0] if rest else str(path), read_only=mode == "ro")


def _existing(written: str, *, place: str) -> Path:
    # Docker would create a missing source as an empty folder owned by root.
    if not (path := _absolute(written)).exists():
        raise UsageError(f"{path} does not exist", place=place, remedy="Create it, or correct the path.")
    return path


def _absolute(written: str) -> Path:
    return Path(os.path.normpath(Path(written).expanduser().absolute()))
