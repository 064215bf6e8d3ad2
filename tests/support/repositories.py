"""Git repositories for `support.web` to serve."""

import os
import subprocess
from pathlib import Path

# Fixed, so that the same files make the same commit.
_AUTHOR = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"), ("DATE", "2026-01-01T00:00:00Z"))
}


def write_files(folder, files):
    for name, content in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


class Repository:
    def __init__(self, web, name):
        self.folder = web.root / f"{name}.git"
        self.url = f"{web.url}/{name}.git"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("config", "uploadpack.allowFilter", "true")
        self.git("config", "uploadpack.allowAnySHA1InWant", "true")

    def git(self, *args, **variables):
        environment = os.environ | _AUTHOR | {"GIT_CONFIG_GLOBAL": os.devnull} | variables
        done = subprocess.run(["git", *args], cwd=self.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files, submodules=None, when=_AUTHOR["GIT_COMMITTER_DATE"]):
        """`submodules` maps a path to (URL, commit). Returns the new commit."""
        if submodules:
            entries = (f'[submodule "{path}"]\npath = {path}\nurl = {url}\n' for path, (url, _) in submodules.items())
            files = {**files, ".gitmodules": "".join(entries)}
        write_files(self.folder, files)
        self.git("add", "--ignore-removal", "--force", ".")
        for path, (_, commit) in (submodules or {}).items():
            self.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
        self.git("commit", "--quiet", "--allow-empty", "--message=change", GIT_COMMITTER_DATE=when)
        return self.git("rev-parse", "HEAD")
