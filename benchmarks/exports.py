"""Time, size and peak memory of each format of `export`. Needs Apptainer and squashfs-tools on PATH.

python benchmarks/exports.py IMAGE
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    for form in ("sqsh", "sif", "tests"):
        file, started = Path(folder, form), time.monotonic()
        command = [sys.executable, "-m", "imgbuild", "export", sys.argv[1], "--as", form, "-o", file]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as export:
            _, status, usage = os.wait4(export.pid, 0)  # its peak is that of its largest process
        assert status == 0
        seconds, megabytes = time.monotonic() - started, file.stat().st_size / 1e6
        print(f"{form}: {seconds:.0f} s, {megabytes:.1f} MB, peak {usage.ru_maxrss * 1024 / 1e6:.0f} MB")
