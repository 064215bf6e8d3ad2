"""What git knows of a folder on this machine."""

import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from imgbuild.sources.tag_versions import version_from_tags

_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")


def ignored_in(folder: Path) -> set[Path] | None:
    """The topmost ignored files and folders, without those of nested repositories. None if there is no git."""
    try:
        listing = _git(folder, *_LIST_IGNORED)
        if listing is None or listing.startswith(b"./\0"):
            # It is in no repository, or in one that ignores it whole. Its own .gitignore files still tell.
            with tempfile.TemporaryDirectory(prefix="imgbuild-") as blank:
                _git(Path(blank), "init", "--quiet", "--bare", "--template=")
                listing = _git(folder, f"--git-dir={blank}", "--work-tree=.", *_LIST_IGNORED)
    except FileNotFoundError:
        return None
    return {folder / os.fsdecode(name) for name in (listing or b"").split(b"\0") if name}


def version_of_checkout(folder: Path) -> str | None:
    def git(*args: str) -> str:
        return os.fsdecode(_git(folder, *args) or b"")

    with suppress(FileNotFoundError):
        if (folder / ".git").exists() and (commit := git("rev-parse", "--verify", "HEAD").strip()):
            return version_from_tags(commit, git, lambda: int(git("rev-list", "--count", commit)))
    return None


def _git(folder: Path, *args: str) -> bytes | None:
    # In a git hook these name the hook's repository.
    environment = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}
    command = ["git", "-c", "core.fsmonitor=false", *args]
    done = subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    return None if done.returncode else done.stdout
