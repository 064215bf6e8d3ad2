"""Builds a source's wheels, with every compiler behind ccache."""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import jobs
import log
import outcome
from common import output_of

WHEELS = Path("/out/wheels")
CCACHE = Path("/cache/ccache")
SHIMS = Path("/opt/shims")
STATE = SHIMS / "state"
OWN_SHARE = Path("/share")
SHARES = Path("/shares")
OLDEST_CCACHE = (4, 11)  # the first to understand --offload-compress
KEEPS_XARCH = (4, 12, 3)  # 4.11 drops -Xarch_device and -Xarch_host, from the command and from its key
HOST_COMPILERS = ("cc", "c++", "gcc", "g++", "x86_64-linux-gnu-gcc", "x86_64-linux-gnu-g++")


def write_shim(path: Path, compiler: str | Path) -> None:
    path.write_text(f'#!/bin/sh\nexec {SHIMS}/bin/ccache {compiler} "$@"\n')
    path.chmod(0o755)


def hip_clang_folder() -> Path | None:
    found = re.search(r"^InstalledDir: (.+)$", output_of("hipcc", "--version"), re.M)
    return Path(found[1]) if found else None


def device_libraries(clang_folder: Path | None) -> str:
    """A digest of the bitcode that clang links into every kernel, which ccache cannot see."""
    identity = hashlib.sha256()
    if clang_folder:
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
        log.fail("the toolchain has no ccache 4.11 or later. Add it to `build_apt`, or name an archive as `ccache`.")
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
        "IMGBUILD_DEVICE_LIBRARIES": device_libraries(clang_folder),
        "IMGBUILD_COMPILERS": str(SHIMS / "identities"),
        "CCACHE_STATSLOG": "/tmp/ccache-stats.log",
        "CCACHE_SLOPPINESS": "include_file_mtime,include_file_ctime",  # every source was fetched just now
        "CCACHE_NOHASHDIR": "1",
    }
    (SHIMS / "bin").mkdir(parents=True)
    (SHIMS / "identities").mkdir()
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


def schedule_environment(settings: dict[str, Any]) -> dict[str, str]:
    STATE.mkdir()
    return {
        "IMGBUILD_SCHEDULE": json.dumps(settings),
        "IMGBUILD_STATE": str(STATE),
        "IMGBUILD_LAUNCHER": str(SHIMS / "bin/ccache"),
        "IMGBUILD_PYTHON": sys.executable,
        "IMGBUILD_STEPS": str(Path(__file__).parent),
    }


def share_environment() -> dict[str, str]:
    """A share is a folder that ccache takes for a remote cache. Such folders can be merged by copying."""
    OWN_SHARE.mkdir()
    for share in SHARES.glob("*"):
        shutil.copytree(share, OWN_SHARE, dirs_exist_ok=True)
    remotes = [f"file:{OWN_SHARE}", os.environ.get("CCACHE_REMOTE_STORAGE", "")]
    return {"CCACHE_REMOTE_STORAGE": " ".join(remotes).strip(), "CCACHE_RESHARE": "1"}


def finish_share(exit_code: int) -> None:
    """Most of its objects are empty, so the build may well fail once it has compiled them all."""
    log.report(compile_error=outcome.has_compile_error(STATE))
    if outcome.has_compile_error(STATE) or (exit_code and not outcome.has_done_its_jobs(STATE)):
        sys.exit(exit_code or 1)


def require_sound_batches(exit_code: int) -> None:
    """A build that has failed lacks calls anyway, so that is only a hint then."""
    missing = outcome.missing_call(STATE)
    if misfit := outcome.unlike_calls(STATE) or (not exit_code and (missing or outcome.unchecked(STATE))):
        log.report(misfit=misfit)
        log.fail(f"error: {misfit}, so batches cannot be used. Correct `build.batches`, or set it to null.")
    if missing and not outcome.has_compile_error(STATE):
        log.say("If symbols are undefined because the build leaves out some sources, set `build.batches` to null.")


def finish_component(exit_code: int, *, has_batches: bool) -> None:
    if has_batches:
        require_sound_batches(exit_code)
        (WHEELS.parent / "batches.json").write_text(json.dumps(outcome.batches(STATE), sort_keys=True))
    if exit_code:
        sys.exit(exit_code)
    (WHEELS / ".gitignore").unlink(missing_ok=True)
    if not list(WHEELS.glob("*.whl")):
        log.fail("the build left no wheel in $WHEELS")
    log.report_files(WHEELS.parent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--memory-per-job", type=float, required=True)
    parser.add_argument("--archs", nargs="+", default=[])
    parser.add_argument("--batches", type=json.loads)
    parser.add_argument("--seconds", type=json.loads, default={})
    parser.add_argument("--share", nargs=2, type=int, metavar=("NUMBER", "COUNT"))
    parser.add_argument("--script", action="store_true", required=True, help="read it from stdin")
    args = parser.parse_args()
    batches = None if os.environ.get("IMGBUILD_NO_BATCHES") else args.batches

    count = jobs.count(args.memory_per_job)
    environment = {**os.environ, **ccache_environment(args.archs), "WHEELS": str(WHEELS)}
    environment |= {"MAX_JOBS": str(count), "CMAKE_BUILD_PARALLEL_LEVEL": str(count)}
    if batches or args.share:
        environment |= schedule_environment({"batches": batches, "seconds": args.seconds, "share": args.share})
    if args.share or SHARES.is_dir():
        environment |= share_environment()

    WHEELS.mkdir(parents=True)
    command = log.copying_output("bash", "-euo", "pipefail", "-c", sys.stdin.read())
    log.report_progress(environment)
    exit_code = subprocess.run(command, cwd=args.folder, env=environment, stdin=subprocess.DEVNULL).returncode
    log.report_ccache(environment)
    if args.share:
        finish_share(exit_code)
    else:
        finish_component(exit_code, has_batches=bool(batches))


if __name__ == "__main__":
    main()
