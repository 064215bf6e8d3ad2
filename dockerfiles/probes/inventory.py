"""Lists what an image holds, or imports some of it. Prints JSON on its last line.

inventory.py               Python's, ROCm's and every package's version
inventory.py GROUP...      imports each comma-separated group of modules, and reports the groups that fail

A name such as package._C* stands for every module of the package that matches, and fails if none does.
"""

import contextlib
import fnmatch
import importlib
import importlib.metadata
import json
import os
import pkgutil
import platform
import re
import subprocess
import sys
import traceback
from pathlib import Path


def packages() -> dict[str, str]:
    # Reversed, so that the copy which Python would import wins.
    found = reversed([package for package in importlib.metadata.distributions() if package.name])
    return {re.sub(r"[-_.]+", "-", package.name).lower(): package.version for package in found}


def rocm_version(installed: dict[str, str]) -> str | None:
    """From AMD's wheels, AMD's apt packages, or a distribution's hipcc."""
    if "rocm-sdk-core" in installed:
        return installed["rocm-sdk-core"]
    with contextlib.suppress(OSError):
        return Path(os.environ.get("ROCM_PATH", "/opt/rocm"), ".info/version").read_text().strip().split("-")[0]
    with contextlib.suppress(OSError):
        answer = subprocess.run(["dpkg-query", "-W", "-f=${Version}", "hipcc"], capture_output=True, text=True)
        return re.split(r"[+~-]", answer.stdout)[0] or None
    return None


def matching(pattern: str) -> list[str]:
    if "*" not in pattern:
        return [pattern]
    package = pattern.rpartition(".")[0]
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    if names := fnmatch.filter([module.name for module in modules], pattern):
        return names
    raise ModuleNotFoundError(f"No module matches '{pattern}'")


def import_failure(modules: list[str]) -> str | None:
    """In a child process, because a bad extension may abort."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            for pattern in modules:
                module = pattern  # to blame, if nothing matches
                for module in matching(pattern):
                    importlib.import_module(module)
        except BaseException as error:
            traceback.print_exc()
            os.write(writer, f"{module}: {type(error).__name__}: {error}".encode()[:1000])
        os._exit(0)
    os.close(writer)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.set_blocking(reader, False)
    with os.fdopen(reader, "rb") as pipe:
        message = (pipe.read() or b"").decode(errors="replace")
    return message or (f"{', '.join(modules)}: the interpreter died with code {exit_code}" if exit_code else None)


def main() -> None:
    answer: object
    if groups := sys.argv[1:]:
        # Extensions find torch's libraries only once torch is loaded.
        with contextlib.suppress(Exception):
            importlib.import_module("torch")
        answer = [failure for group in groups if (failure := import_failure(group.split(",")))]
    else:
        installed = packages()
        answer = {"python": platform.python_version(), "rocm": rocm_version(installed), "packages": installed}
    print(f"\n{json.dumps(answer)}")


if __name__ == "__main__":
    main()
