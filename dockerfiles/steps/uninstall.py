"""uninstall.py NAME[==VERSION]...: removes the environment's own copy of each package, unless it has that version."""

import importlib.metadata
import re
import sys

from common import run


def main() -> None:
    present = {
        re.sub(r"[-_.]+", "-", found.metadata["Name"]).lower(): found.version
        for found in importlib.metadata.distributions()
        if "Name" in (found.metadata or ())
    }
    wanted = (argument.partition("==") for argument in sys.argv[1:])
    if names := [name for name, _, version in wanted if present.get(name, version) != version]:
        run(sys.executable, "-B", "-m", "pip", "uninstall", "--yes", *names)


if __name__ == "__main__":
    main()
