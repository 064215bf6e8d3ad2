"""Calls a package's own `self_test()`, which returns whether the package works."""

import importlib
import sys

from .verdict import Verdict, decide, report


def probe() -> Verdict:
    [module] = sys.argv[1:]
    return decide(f"{module}.self_test()", {"it did not return True": not importlib.import_module(module).self_test()})


if __name__ == "__main__":
    report(probe)
