"""Removes ROCm's kernel files for the archs that the image is not for."""

import argparse
import re
from pathlib import Path

import log

# Code for a family of archs, and the compiler's own files, serve any arch. So do MIOpen's heuristic models:
# it loads gfx908's for a GPU that has none of its own.
ALWAYS_KEPT = re.compile(r"generic|(^|/)(llvm|include)/|\.model$")


def serves(named: str, arch: str) -> bool:
    """MIOpen appends the number of compute units, as in gfx942130, and an x stands for any digit, as in gfx120x."""
    number = arch.removeprefix("gfx")
    return named.startswith(number) or bool(re.fullmatch(named.lower().replace("x", "."), number))


def is_for_other_arch(name: str, archs: list[str]) -> bool:
    named = re.findall(r"gfx(\d(?:[0-9a-f]{2,}(?:x+(?![a-z]))?|\dx+(?![a-z])))", name, re.IGNORECASE)
    return (
        bool(named) and not any(serves(one, arch) for one in named for arch in archs) and not ALWAYS_KEPT.search(name)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--archs", nargs="+", required=True)
    parser.add_argument("--folders", nargs="+", type=Path, required=True)
    args = parser.parse_args()
    freed = 0
    for folder in args.folders:
        if not folder.is_dir():
            log.fail(f"the toolchain has no folder {folder}. Correct its `kernel_folders`.")
        for path in list(folder.rglob("*")):
            if not path.is_dir() and is_for_other_arch(str(path.relative_to(folder)), args.archs):
                freed += path.lstat().st_size
                path.unlink()
    log.say(f"removed {freed / 1e6:.0f} MB of kernels for other archs")


if __name__ == "__main__":
    main()
