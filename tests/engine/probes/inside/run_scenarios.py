"""Prints, by name, the verdict of each function in a module's SCENARIOS."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from importlib import import_module

if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        verdicts = {name: asdict(scenario()) for name, scenario in import_module(sys.argv[1]).SCENARIOS.items()}
    print(json.dumps(verdicts))
