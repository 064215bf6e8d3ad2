"""The host folders that a container shares, and the variables that tell it where they are."""

import hashlib
import os
import re
import socket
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
_RCCL_CONF = "/etc/rccl.conf"
_RCCL_FILES = ("NCCL_CONF_FILE", "NCCL_TOPO_FILE", "NCCL_GRAPH_FILE")
_OF_THE_IMAGE = ("/etc", "/usr/bin", "/usr/lib", "/usr/local/bin", "/opt/imgbuild", "/opt/rocm", "/opt/venv")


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
    jit_variables = {name: f"{_JIT}/{folder}" for name, folder in jit_folders().items()}
    mounts = [
        Mount(hugging_face, _HUGGING_FACE, is_cache=True, env={"HF_HOME": _HUGGING_FACE}),
        Mount(jit_cache, _JIT, is_cache=True, env=jit_variables),
    ]
    for name in (*_NAMED_CACHES, *_NAMED_FOLDERS):
        if written := environ.get(name):
            is_cache = name in _NAMED_CACHES
            source = _absolute(written) if is_cache else _existing(written, place=name)
            mounts.append(Mount(source, str(source), is_cache=is_cache, env={name: str(source)}))
    return mounts


def rccl_mounts(environ: Mapping[str, str], root: Path) -> list[Mount]:
    """The site's settings for RCCL, and the user's, whose home may have another path inside."""
    site, own = root / _RCCL_CONF.lstrip("/"), Path(environ.get("HOME") or home(), ".rccl.conf")
    named = {name: environ[name] for name in _RCCL_FILES if environ.get(name)}
    files = {name: _absolute(written) for name, written in ({"NCCL_CONF_FILE": str(own)} | named).items()}
    readable = {name: file for name, file in files.items() if os.access(file, os.R_OK) and file.is_file()}
    mounts = [Mount(file, str(file), read_only=True, env={name: str(file)}) for name, file in readable.items()]
    return [Mount(site, _RCCL_CONF, read_only=True), *mounts] if site.is_file() else mounts


def jit_folders() -> dict[str, str]:
    """By the variable that names each."""
    return dict(YAML(typ="safe").load(DATA / "jit-caches.yaml"))


def jit_caches() -> Path:
    """This host's own. On a shared home, the hosts of a job would lock and corrupt one another's databases."""
    return cache_dir() / "jit" / socket.gethostname()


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


def parse_edit(written: str) -> tuple[str, Path]:
    """Reads NAME=FOLDER."""
    name, _, folder = written.partition("=")
    if not (re.fullmatch(r"[A-Za-z0-9][\w.-]*", name) and folder):
        raise UsageError(f"cannot read '{written}'", place="--edit", remedy="Write NAME=FOLDER, such as verl=../verl.")
    return name.lower().replace("_", "-"), _existing(folder, place="--edit").resolve()


def current_folder(trees: Iterable[str]) -> Mount:
    """At its own path, so that a path typed on the host also holds inside."""
    folder = Path.cwd()
    if any(Path(needed).is_relative_to(folder) for needed in (*_OF_THE_IMAGE, *trees)):
        remedy = "Mount it elsewhere: -v .:/work -w /work"
        raise UsageError(f"{folder} would hide the image's own files", place="--here", remedy=remedy)
    return Mount(folder, str(folder))


def _existing(written: str, *, place: str) -> Path:
    # Docker would create a missing source as an empty folder owned by root.
    if not (path := _absolute(written)).exists():
        raise UsageError(f"{path} does not exist", place=place, remedy="Create it, or correct the path.")
    return path


def _absolute(written: str) -> Path:
    return Path(os.path.normpath(Path(written).expanduser().absolute()))
