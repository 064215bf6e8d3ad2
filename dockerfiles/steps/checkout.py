"""checkout.py SOURCE [ORIGIN]: makes a folder or a fork look to its build like the commit that it stands in for.

ORIGIN is the repository that holds the recipe's cherry-picks.
"""

import sys
from pathlib import Path

from common import run
from patch import AUTHOR

_DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "1700000000 +0000")


def main() -> None:
    source = Path(sys.argv[1])
    if not (source / ".git").exists():
        # As in a worktree, .git is a file. Builds that find a folder there try to fetch submodules.
        apart = f"--separate-git-dir={source.with_suffix('.git')}"
        run("git", "init", "--quiet", "--initial-branch=main", apart, cwd=source)
        run("git", "-c", "core.compression=0", "add", "--all", "--force", cwd=source)
        run(
            "git",
            *AUTHOR,
            "-c",
            "gc.auto=0",
            "commit",
            "--quiet",
            "--allow-empty",
            "-m",
            "a folder",
            cwd=source,
            env=_DATES,
        )
    for origin in sys.argv[2:]:
        run("git", "config", "remote.origin.url", origin, cwd=source)


if __name__ == "__main__":
    main()
