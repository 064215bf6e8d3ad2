"""Times `run --edit` after a save, beside a plain `run`. Both import the module that is saved.

    python benchmarks/edit_loop.py IMAGE NAME CHECKOUT FILE MODULE

FILE is that module's, in the checkout. The checkout is copied first, and so stays as it is.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 9


def seconds(image, module, *flags, printing=""):
    command = [sys.executable, "-m", "imgbuild", "run", image, *flags, "--", "python", "-c", f"import {module}"]
    started = time.monotonic()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert printing in done.stdout
    return time.monotonic() - started


def main():
    image, name, checkout, file, module = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["IMGBUILD_CACHE_DIR"] = f"{folder}/cache"
        copy = shutil.copytree(checkout, Path(folder, "checkout"), symlinks=True)
        os.sync()
        seconds(image, module)  # brings the image's files into memory
        plain, edited = [], []
        for run in range(RUNS + 1):
            plain.append(seconds(image, module))
            with (copy / file).open("a") as source:
                print(f"print('save {run}')", file=source)
            edited.append(seconds(image, module, f"--edit={name}={copy}", printing=f"save {run}"))
    print(f"plain: {statistics.median(plain):.2f} s")
    print(f"--edit: {statistics.median(edited[1:]):.2f} s, and {edited[0]:.2f} s the first time for this image")


if __name__ == "__main__":
    main()
