"""Which pins follow a branch."""

import re

from imgbuild.errors import HostError
from imgbuild.lock.git import cloned
from imgbuild.matrix.cell import Cell
from imgbuild.network.site import Site


def followed_pins(cell: Cell, site: Site) -> list[str]:
    """Those that name a branch. A commit, a tag or a pull request stays where the lock has it."""
    return [name for name, part in cell.built.items() if part.git and _is_branch(part.git, cell.pins[name], site)]


def _is_branch(repository: str, pin: str, site: Site) -> bool:
    if re.fullmatch(r"[0-9a-f]{7,40}", pin):
        return False
    branch, tag = f"refs/heads/{pin}", f"refs/tags/{pin}"
    with cloned(repository, site) as clone:
        done = clone.git("ls-remote", "origin", branch, tag)
    if done.returncode:
        raise HostError(site.redacted(f"cannot read {repository}: {' '.join(done.stderr.split())}"))
    # Of a branch and a tag with one name, the lock takes the tag.
    return branch in done.stdout.split() and tag not in done.stdout.split()
