"""Replaces a checkout's Git LFS pointers with their files. Each holds a sha256, which git-lfs verifies."""

import os
import shutil
import subprocess
from pathlib import Path

import log
from common import run

POINTER = b"version https://git-lfs.github.com/spec/"


def git_output(repository: Path, *args: str) -> list[str]:
    listing = subprocess.run(["git", *args], cwd=repository, stdout=subprocess.PIPE, check=True).stdout
    return os.fsdecode(listing).split("\0")[:-1]


def is_pointer(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(POINTER)) == POINTER


def fetch_large_files(repository: Path) -> None:
    """Those of its submodules too."""
    if os.environ.get("GIT_LFS_SKIP_SMUDGE"):
        return
    tracked = git_output(repository, "ls-files", "-z", ":(attr:filter=lfs)")
    if pointers := [name for name in tracked if is_pointer(repository / name)]:
        if not shutil.which("git-lfs"):  # only now, because a prebuilt base may have no apt source that answers
            run("sh", Path(__file__).with_name("apt.sh"), "install", "git-lfs")
        run("git", "lfs", "install", "--local", "--skip-repo", cwd=repository)
        for name in pointers:
            (repository / name).unlink()
        check_out = [
            "git",
            "--literal-pathspecs",
            "checkout",
            "--quiet",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ]
        if subprocess.run(check_out, cwd=repository, input=os.fsencode("\0".join(pointers))).returncode:
            log.fail(
                f"error: cannot fetch the Git LFS files, such as {pointers[0]}. "
                "If the image does not need them, list them under the component's `exclude`."
            )
    for entry in git_output(repository, "ls-files", "-z", "--stage"):
        if (
            entry.startswith("160000")
            and (submodule := repository / entry.partition("\t")[2]).joinpath(".git").exists()
        ):
            fetch_large_files(submodule)
