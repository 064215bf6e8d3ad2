"""Builds a source's wheels, with every compiler behind ccache."""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import jobs
from common import output_of

WHEELS = Path("/out/wheels")
CCACHE = Path("/cache/ccache")
LOGS = Path("/cache/logs")
SHIMS = Path("/opt/shims")
OLDEST_CCACHE = (4, 11)  # the first to understand --offload-compress
KEEPS_XARCH = (4, 12, 3)  # 4.11 drops -Xarch_device and -Xarch_host, from the command and from its key
HOST_COMPILERS = ("cc", "c++", "gcc", "g++", "x86_64-linux-gnu-gcc", "x86_64-linux-gnu-g++")
LOG_DAYS = 2


def whole_log() -> Path:
    """BuildKit clips long output, so a whole copy goes to a cache that imgbuild can read afterwards."""
    return LOGS / os.environ["IMGBUILD_LOG"] if "IMGBUILD_LOG" in os.environ else Path(os.devnull)


def report(**facts: object) -> None:
    """A line for imgbuild to read."""
    line = f"\nimgbuild-report {json.dumps(facts)}"
    print(line)
    with whole_log().open("a") as copy:
        print(line, file=copy)


def write_shim(path: Path, compiler: str | Path) -> None:
    path.write_text(f'#!/bin/sh\nexec {SHIMS}/bin/ccache {compiler} "$@"\n')
    path.chmod(0o755)


def hip_clang_folder() -> Path | None:
    found = re.search(r"^InstalledDir: (.+)$", output_of("hipcc", "--version"), re.M)
    return Path(found[1]) if found else None


def compiler_identity(clang_folder: Path | None) -> str:
    """ccache's own test is size and date, which differ between builders and overlook the device libraries."""
    identity = hashlib.sha256(output_of("c++", "--version").encode())
    if clang_folder:
        identity.update(output_of(clang_folder / "clang++", "--version").encode())
        command = output_of("hipcc", "-###", "-x", "hip", "--offload-arch=gfx942", "-c", "/dev/null")
        for library in sorted(set(re.findall(r'/[^"\s]+\.bc', command))):
            identity.update(Path(library).read_bytes() if Path(library).is_file() else b"")
    return identity.hexdigest()


def real_ccache() -> dict[str, str]:
    """What tells the launcher where it is, and which compiles it cannot be trusted with."""
    ccache = shutil.which("ccache") or ""
    stated = re.search(r"version (\d+(?:\.\d+)+)", output_of(ccache, "--version")) if ccache else None
    version = tuple(map(int, stated[1].split("."))) if stated else ()
    if version < OLDEST_CCACHE:
        sys.exit("the toolchain has no ccache 4.11 or later. Add it to `build_apt`, or name an archive as `ccache`.")
    return {"IMGBUILD_CCACHE": ccache, "IMGBUILD_CCACHE_DROPS_XARCH": "1" if version < KEEPS_XARCH else ""}


def ccache_environment(archs: list[str]) -> dict[str, str]:
    """Puts shims in front of the compilers. hipcc finds its clang through HIP_CLANG_PATH, whoever calls it."""
    clang_folder = hip_clang_folder()
    environment = {
        "IMGBUILD_ARCHS": " ".join(archs),
        **(real_ccache() if CCACHE.is_dir() else {"IMGBUILD_CCACHE": "env"}),
        "PATH": f"{SHIMS}/bin:{os.environ['PATH']}",
        "CMAKE_HIP_COMPILER_LAUNCHER": f"{SHIMS}/bin/ccache",
        "CCACHE_DIR": str(CCACHE),
        "CCACHE_MAXSIZE": "50G",
        "CCACHE_COMPILERCHECK": f"string:{compiler_identity(clang_folder)}",
        "CCACHE_STATSLOG": "/tmp/ccache-stats.log",
        "CCACHE_SLOPPINESS": "include_file_mtime,include_file_ctime",  # every source was fetched just now
        "CCACHE_NOHASHDIR": "1",
    }
    (SHIMS / "bin").mkdir(parents=True)
    shutil.copyfile(Path(__file__).with_name("launcher.sh"), SHIMS / "bin/ccache")
    (SHIMS / "bin/ccache").chmod(0o755)
    for name in HOST_COMPILERS:
        if compiler := shutil.which(name):
            write_shim(SHIMS / "bin" / name, compiler)
    if clang_folder:
        (SHIMS / "clang").mkdir()
        for tool in clang_folder.iterdir():
            if re.fullmatch(r"(amd)?clang(\+\+)?(-\d+)?", tool.name):
                write_shim(SHIMS / "clang" / tool.name, tool)
            else:
                (SHIMS / "clang" / tool.name).symlink_to(tool)
        environment["HIP_CLANG_PATH"] = str(SHIMS / "clang")
    return environment


def ccache_counts(environment: dict[str, str]) -> dict[str, int]:
    """Of this step alone; ccache's own totals run on from build to build."""
    command = [environment["IMGBUILD_CCACHE"], "--print-log-stats"]
    lines = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
    counts = {name: int(count) for name, count in re.findall(r"^(\w+)\t(\d+)$", lines, re.M)}
    return {
        "hits": counts.get("direct_cache_hit", 0) + counts.get("preprocessed_cache_hit", 0),
        "misses": counts.get("cache_miss", 0),
        "remote_errors": counts.get("remote_storage_error", 0) + counts.get("remote_storage_timeout", 0),
    }


def run_logged(script: str, folder: Path, environment: dict[str, str]) -> int:
    for old in LOGS.iterdir():
        if old.stat().st_mtime < time.time() - LOG_DAYS * 86400:
            old.unlink(missing_ok=True)
    logged = 'bash -euo pipefail -c "$1" 2>&1 | tee --append "$2"'
    command = ["bash", "-o", "pipefail", "-c", logged, "-", script, str(whole_log())]
    return subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL).returncode


def limit(variable: str, visible: int) -> int:
    return min(visible, int(os.environ.get(variable) or visible))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--memory-per-job", type=float, required=True)
    parser.add_argument("--archs", nargs="+", default=[])
    parser.add_argument("--script", action="store_true", required=True, help="read it from stdin")
    args = parser.parse_args()

    asked = int(os.environ.get("IMGBUILD_MAX_JOBS") or 0)
    cores, memory = limit("IMGBUILD_CORES", jobs.cores()), limit("IMGBUILD_MEMORY", jobs.memory())
    count, reason = jobs.budget(asked, cores, memory, args.memory_per_job)
    report(jobs=count, reason=reason)
    environment = {**os.environ, **ccache_environment(args.archs), "WHEELS": str(WHEELS)}
    environment |= {"MAX_JOBS": str(count), "CMAKE_BUILD_PARALLEL_LEVEL": str(count)}

    WHEELS.mkdir(parents=True)
    exit_code = run_logged(sys.stdin.read(), args.folder, environment)
    if CCACHE.is_dir():
        report(ccache=ccache_counts(environment))
    (WHEELS / ".gitignore").unlink(missing_ok=True)
    if not exit_code and not list(WHEELS.glob("*.whl")):
        sys.exit("the build left no wheel in $WHEELS")
    sys.exit(exit_code)


if __name__ == "__main__":
    main()
