"""All that a step says. No key covers this file or a call to it, so such a call's arguments must do no work."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NoReturn

from progress import DONE, Progress

LOGS = Path("/cache/logs")
KEPT_DAYS = 2


def say(*words: object) -> None:
    print(*words)


def fail(cause: str) -> NoReturn:
    sys.exit(cause)


def report(**facts: object) -> None:
    """A line for imgbuild to read."""
    line = f"\nimgbuild-report {json.dumps(facts)}"
    print(line)
    with _whole_log().open("a") as copy:
        print(line, file=copy)


def report_files(folder: Path) -> None:
    """What the steps have recorded of a component for the manifest."""
    report(**{file.stem: json.loads(file.read_text()) for file in folder.glob("*.json")})


def report_ccache(environment: dict[str, str]) -> None:
    """The counts of this step alone, since ccache's own totals run on from build to build."""
    if not Path(environment["CCACHE_DIR"]).is_dir():
        return
    command = [environment["IMGBUILD_CCACHE"], "--print-log-stats"]
    lines = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
    counts = {name: int(count) for name, count in re.findall(r"^(\w+)\t(\d+)$", lines, re.M)}
    hits = counts.get("direct_cache_hit", 0) + counts.get("preprocessed_cache_hit", 0)
    remote_errors = counts.get("remote_storage_error", 0) + counts.get("remote_storage_timeout", 0)
    report(ccache={"hits": hits, "misses": counts.get("cache_miss", 0), "remote_errors": remote_errors})


def report_progress(environment: dict[str, str]) -> None:
    """From now on, if imgbuild is listening."""
    if "IMGBUILD_LOG" in os.environ:
        threading.Thread(target=Progress(_whole_log(), environment).report_for_ever, daemon=True).start()


def job_done(source: Path) -> None:
    with Path(os.environ["IMGBUILD_STATE"], DONE).open("a") as done:
        print(source, file=done)


def copying_output(*command: str) -> list[str]:
    """The same command, with its output also added to the whole log. Old logs are deleted."""
    for old in LOGS.iterdir():
        if old.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
            old.unlink(missing_ok=True)
    return ["bash", "-o", "pipefail", "-c", '"$@" 2>&1 | tee --append "$0"', str(_whole_log()), *command]


def _whole_log() -> Path:
    """BuildKit clips long output, so a whole copy goes to a cache that imgbuild can read afterwards."""
    return LOGS / os.environ["IMGBUILD_LOG"] if "IMGBUILD_LOG" in os.environ else Path(os.devnull)
