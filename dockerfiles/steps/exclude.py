"""Deletes the files of a source that match patterns as in a .gitignore."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import run


def names_in(source: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(source):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in (*folders, *files) if name != ".git"):
            yield f"./{path.relative_to(source)}" + ("/" if path.is_dir() and not path.is_symlink() else "")


def exclude(source: Path, patterns: list[str]) -> None:
    # An empty repository does the matching, so that the source's own .gitignore and submodules play no part.
    with tempfile.TemporaryDirectory() as folder:
        run("git", "init", "--quiet", "--template=", folder)
        names = list(names_in(source))
        for name in names:
            if name.endswith("/"):
                Path(folder, name).mkdir(parents=True, exist_ok=True)
        Path(folder, ".gitignore").write_text("\n".join(patterns), encoding="utf-8")
        command = ["git", "-c", f"core.excludesFile={os.devnull}", "check-ignore", "--stdin", "-z"]
        listing = os.fsencode("\0".join(name.rstrip("/") for name in names))
        matching = subprocess.run(command, cwd=folder, input=listing, stdout=subprocess.PIPE).stdout
    for path in (source / name for name in os.fsdecode(matching).split("\0")[:-1]):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
