"""Lists what an image holds, or imports some of it. Prints JSON on its last line.

inventory.py               Python's, ROCm's and every package's version
inventory.py GROUP...      imports each comma-separated group of modules, and reports the groups that fail
inventory.py --marked ...  the same, with a probe's marker before the JSON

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
import signal
import subprocess
import sys
import traceback
from pathlib import Path
from typing import NoReturn

MARKER = "PROBE-RESULT "
SECONDS_TO_EXIT = 10
CLEAN_ENDS = (0, -signal.SIGALRM)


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


def import_and_exit(modules: list[str], report_to: int) -> NoReturn:
    """It ends as a user's program would, because an extension may crash only then."""
    try:
        for pattern in modules:
            module = pattern  # to blame, if nothing matches
            for module in matching(pattern):
                importlib.import_module(module)
    except BaseException as error:
        traceback.print_exc()
        os.write(report_to, f"{module}: {type(error).__name__}: {error}".encode(errors="replace")[:1000])
        os._exit(0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(SECONDS_TO_EXIT)  # a thread that an import started may never end
    sys.exit(0)


def import_failure(modules: list[str]) -> str | None:
    """In a child process, because a bad extension may abort."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        import_and_exit(modules, writer)
    os.close(writer)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.set_blocking(reader, False)
    with os.fdopen(reader, "rb") as pipe:
        message = (pipe.read() or b"").decode(errors="replace")
    if exit_code not in CLEAN_ENDS:
        # A fork lacks its parent's threads, which a library may need as it ends. So a new process decides.
        exit_code = subprocess.run([sys.executable, "-c", Path(__file__).read_text(), "--alone", *modules]).returncode
    died = f"{', '.join(modules)}: the interpreter died with code {exit_code}"
    return message or (None if exit_code in CLEAN_ENDS else died)


def main() -> None:
    flag = sys.argv[1] if sys.argv[1:2] in (["--marked"], ["--alone"]) else None
    answer: object
    if groups := sys.argv[2 if flag else 1 :]:
        # Extensions find torch's libraries only once torch is loaded.
        with contextlib.suppress(Exception):
            importlib.import_module("torch")
        if flag == "--alone":
            import_and_exit(groups, sys.stderr.fileno())
        answer = [failure for group in groups if (failure := import_failure(group.split(",")))]
    else:
        installed = packages()
        answer = {"python": platform.python_version(), "rocm": rocm_version(installed), "packages": installed}
    print(f"\n{MARKER if flag else ''}{json.dumps(answer)}", flush=True)


if __name__ == "__main__":
    main()
