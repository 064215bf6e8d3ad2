"""Installs Python packages, into the environment or into a staging tree that becomes one layer."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from email.parser import HeaderParser
from pathlib import Path

import log
from common import BUILD_TOOLS, mirrored, run

FIXED_TIME = 1_700_000_000
UV_SETTINGS = {
    "UV_CACHE_DIR": "/cache/uv",
    "UV_LINK_MODE": "copy",
    "UV_NO_CONFIG": "1",
    "UV_NO_INSTALLER_METADATA": "1",  # it holds a timestamp
    "UV_HTTP_TIMEOUT": "300",
}


def uv_install(*args: str | Path, stage: Path | None, env: dict[str, str] | None = None) -> None:
    prefix = ["--prefix", f"{stage}{sys.prefix}"] if stage else []
    run("uv", "pip", "install", "--python", sys.executable, *prefix, *args, env=UV_SETTINGS | (env or {}))


def install_requirements(folder: Path, stage: Path | None) -> None:
    locked = not (folder / "unlocked-excludes.txt").exists()
    # Packages that publish no wheel are built with the locked setuptools.
    exact: list[str | Path] = ["--no-deps", "--require-hashes", "--build-constraints", BUILD_TOOLS / "requirements.txt"]
    for private in sorted(folder.glob("private-*.txt")):
        index, requirement = private.read_text().split("\n", 1)
        with tempfile.NamedTemporaryFile("w") as file:
            print(requirement, file=file, flush=True)
            only_there = {"UV_DEFAULT_INDEX": mirrored(index.split()[1])}
            uv_install(*(exact if locked else ["--no-deps"]), "-r", file.name, stage=stage, env=only_there)
    if locked:
        uv_install(*exact, "-r", folder / "requirements.txt", stage=stage)
    else:
        resolve_and_install(folder, stage)


def resolve_and_install(folder: Path, stage: Path | None) -> None:
    """Without a lock, as in a Dockerfile that was rendered offline. The built wheels say what they need."""
    no_deps = folder / "unlocked-no-deps.txt"
    private = [path.stem.removeprefix("private-") for path in folder.glob("private-*.txt")]
    cutoff = (folder / "unlocked-cutoff.txt").read_text()
    dated = [f"--exclude-newer={cutoff}"] if cutoff else []
    with tempfile.NamedTemporaryFile("w") as needed, tempfile.NamedTemporaryFile("w") as ignored:
        for wheel in Path("/artefacts").glob("*/wheels/*.whl"):
            print(*wheel_headers(wheel, "Requires-Dist"), sep="\n", file=needed, flush=True)
        print((folder / "unlocked-excludes.txt").read_text(), *private, sep="\n", file=ignored, flush=True)
        limits = ["--excludes", ignored.name, "--overrides", str(folder / "unlocked-overrides.txt")]
        limits += ["--constraints", str(folder / "unlocked-constraints.txt")]
        uv_install(*dated, *limits, "-r", folder / "requirements.txt", "-r", needed.name, stage=stage)
    uv_install(*dated, "--no-deps", "-r", no_deps, stage=stage)


def wheel_headers(wheel: Path, name: str) -> list[str]:
    with zipfile.ZipFile(wheel) as archive:
        [metadata] = [path for path in archive.namelist() if path.count("/") == 1 and path.endswith("-info/METADATA")]
        return HeaderParser().parsestr(archive.read(metadata).decode()).get_all(name, [])


def set_fixed_times(stage: Path) -> None:
    for path in (stage, *stage.rglob("*")):
        os.utime(path, (FIXED_TIME, FIXED_TIME), follow_symlinks=False)


def finish_layer(stage: Path) -> None:
    """Compiles the bytecode, and makes the tree the same on every builder."""
    Path(f"{stage}{sys.prefix}/.lock").unlink(missing_ok=True)
    for folder, _, _ in os.walk(stage):
        if (final := Path("/", os.path.relpath(folder, stage))).is_symlink():
            log.fail(f"the layer has a folder at {final}, and would replace the image's link there")
    set_fixed_times(stage)
    # Some packages ship files that do not compile, such as templates. They are no reason to fail.
    compile_all = [sys.executable, "-W", "ignore", "-m", "compileall", "-qq", "-j0", "-s", str(stage), "-p", "/"]
    subprocess.run([*compile_all, "--invalidation-mode=timestamp", stage], env={**os.environ, "PYTHONHASHSEED": "0"})
    set_fixed_times(stage)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--requirements", "--artefact", "--stage"):
        parser.add_argument(option, type=Path)
    args = parser.parse_args()
    if args.requirements:
        install_requirements(args.requirements, args.stage)
    else:
        wheels = sorted(args.artefact.glob("wheels/*.whl"))
        offline = ("--no-deps", "--no-index", "--no-cache", *(() if args.stage else ["--reinstall"]))
        uv_install(*offline, *wheels, stage=args.stage, env={"UV_LINK_MODE": "hardlink"})
        if (tree := args.artefact / "tree").is_dir():
            shutil.copytree(tree, args.stage or "/", symlinks=True, dirs_exist_ok=True)
    if args.stage:
        args.stage.mkdir(exist_ok=True)
        finish_layer(args.stage)


if __name__ == "__main__":
    main()
