"""Writes a build context. In a folder of the user's it replaces only what an earlier rendering put there."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from imgbuild.digests import digest, file_sha256
from imgbuild.errors import UsageError
from imgbuild.files import write_atomically
from imgbuild.plan.artefact import Content
from imgbuild.sources.folder.own_files import RENDERED, is_rendered_copy, rendered_in
from imgbuild.sources.folder.source import FolderSource

_SIGNATURE = "rendered by imgbuild"
_USED_FOLDER = re.compile(
    r"(?:source=|^COPY )((?:steps|build-tools|(?:components|image|toolchain)/\w[\w./-]*))[, ]", re.M
)


def write_context(files: Mapping[str, Content], folder: Path) -> None:
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, FolderSource):
            content.copy_to(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content.read_bytes())
            path.chmod(0o644)


def render_into(files: Mapping[str, Content], folder: Path) -> Path | None:
    """Returns the folder to which it has moved the earlier files that may hold the user's edits, if there are any."""
    folder.mkdir(parents=True, exist_ok=True)
    earlier = _earlier_rendering(files, folder)
    with tempfile.TemporaryDirectory(prefix=".imgbuild-", dir=folder) as draft:
        write_context(files, Path(draft))
        new = {path.relative_to(draft): _fingerprint(path) for path in _leaves(Path(draft))}
        for name in new:
            if taken := _in_the_way(folder, name, earlier):
                raise UsageError(
                    f"already holds a {taken} of its own", place=str(folder), remedy="Choose another folder."
                )
        edited = [
            path
            for path, mark in earlier.items()
            if _fingerprint(path) not in (mark, new.get(path.relative_to(folder)))
        ]
        aside = Path(tempfile.mkdtemp(prefix="edited-", dir=folder)) if edited else None
        for path in earlier:
            if aside and path in edited:
                _move(path, aside / path.relative_to(folder))
            _remove(path, folder)
        if aside:  # listed, so that it is no source with `path: .`
            write_atomically(aside / RENDERED, json.dumps({str(path.relative_to(folder)): "" for path in edited}))
        # First, so that whatever an interrupt leaves is known to be imgbuild's.
        write_atomically(
            folder / RENDERED, json.dumps({str(name): mark for name, mark in new.items()}, indent=1) + "\n"
        )
        for name in new:
            _move(Path(draft, name), folder / name)
    return aside


def _earlier_rendering(files: Mapping[str, Content], folder: Path) -> dict[Path, str]:
    """What is left of it, less any part that the matrix has since taken for a source."""
    named = (one.path if isinstance(one, FolderSource) else one for one in files.values() if not isinstance(one, str))
    real = folder.resolve()
    sources = [folder / path.relative_to(real) for path in named if is_rendered_copy(path, real)]
    return {
        path: mark
        for path, mark in (rendered_in(folder) or _rendered_without_a_list(folder)).items()
        if os.path.lexists(path) and not _is_behind_link(path, folder) and not any(map(path.is_relative_to, sources))
    }


def _rendered_without_a_list(folder: Path) -> dict[Path, str]:
    """The first release kept no list, but its Dockerfile names its folders. Any of their files may have been edited."""
    dockerfile = folder / "Dockerfile"
    text = dockerfile.read_text(errors="replace") if dockerfile.is_file() else ""
    if _SIGNATURE not in text.partition("\n")[0]:
        return {}
    used = [folder / name for name in _USED_FOLDER.findall(text) if ".." not in name]
    return dict.fromkeys([dockerfile, *(path for one in used for path in _leaves(one))], "")


def _leaves(folder: Path) -> Iterator[Path]:
    """Its files, links and empty folders."""
    return (path for path in sorted(folder.rglob("*")) if not _is_folder(path) or not any(path.iterdir()))


def _fingerprint(path: Path) -> str:
    if path.is_symlink():
        return digest(str(path.readlink()))
    return file_sha256(path) if path.is_file() else "folder"


def _in_the_way(folder: Path, name: Path, earlier: Mapping[Path, str]) -> Path | None:
    for step in (*reversed(name.parents[:-1]), name):
        if (path := folder / step) in earlier and not _is_folder(path):
            return None
        if os.path.lexists(path) and not _is_folder(path):
            return step
    return name if any(leaf not in earlier for leaf in _leaves(folder / name)) else None


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _is_behind_link(path: Path, folder: Path) -> bool:
    return any((folder / step).is_symlink() for step in path.relative_to(folder).parents[:-1])


def _move(path: Path, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    path.replace(place)


def _remove(path: Path, folder: Path) -> None:
    """With the folders above it that are empty then."""
    if not _is_folder(path):
        path.unlink(missing_ok=True)
    for step in (name := path.relative_to(folder), *name.parents[:-1]):
        with suppress(OSError):
            (folder / step).rmdir()
