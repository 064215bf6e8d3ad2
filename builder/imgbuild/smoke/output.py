"""Copies what a probe has printed to its log, in blocks, so that its size costs no memory."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from imgbuild.network.site import Site
from imgbuild.smoke.suite_input import RESULT_MARKER, WORK_FOLDER

_BLOCK_BYTES = 1 << 20


def copy_output(container: str, log: Path, site: Site) -> Any:
    """Returns the last result in it, or None."""
    result = None
    with log.open("w", encoding="utf-8") as copy:
        for stream in ("err", "out"):
            command = ["docker", "exec", container, "cat", f"{WORK_FOLDER}/{stream}"]
            with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as reader:
                assert reader.stdout
                # A block ends with a line, so that neither a result nor a password is cut in two.
                while block := reader.stdout.read(_BLOCK_BYTES) + reader.stdout.readline(_BLOCK_BYTES):
                    copy.write(site.redacted(text := block.decode(errors="replace")))
                    _, marker, rest = text.rpartition(RESULT_MARKER)
                    if marker and stream == "out":
                        with suppress(ValueError, RecursionError):
                            result = json.loads(rest.partition("\n")[0])
    return result
