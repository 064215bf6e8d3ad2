"""Copies what a probe has printed to its log, in blocks, so that its size costs no memory."""

import json
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

RESULT_MARKER = "PROBE-RESULT "  # as probes/verdict.py prints it

_BLOCK_BYTES = 1 << 20
_END_BYTES = 2000


def copy_output(entrance: Sequence[str], folder: str, log: Path, redacted: Callable[[str], str]) -> Any:
    """Returns the last result in it, or None."""
    result = None
    with log.open("w", encoding="utf-8") as copy:
        for stream in ("err", "out"):
            command = [*entrance, "cat", f"{folder}/{stream}"]
            with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as reader:
                assert reader.stdout
                # A block ends with a line, so that neither a result nor a password is cut in two.
                while block := reader.stdout.read(_BLOCK_BYTES) + reader.stdout.readline(_BLOCK_BYTES):
                    copy.write(redacted(text := block.decode(errors="replace")))
                    _, marker, rest = text.rpartition(RESULT_MARKER)
                    if marker and stream == "out":
                        with suppress(ValueError, RecursionError):
                            result = json.loads(rest.partition("\n")[0])
    return result


def end_of(log: Path, *, lines: int) -> str:
    with log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - _END_BYTES))
        return "\n".join(stream.read().decode(errors="replace").strip().splitlines()[-lines:])
