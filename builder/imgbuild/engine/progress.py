"""Turns BuildKit's `--progress rawjson` stream into steps and lines of output."""

import base64
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

_LONGEST_LINE = 1 << 20


@dataclass(frozen=True)
class Event:
    kind: Literal["started", "output", "failed", "client"]
    text: str
    step: str = ""


def events(stream: Iterable[bytes]) -> Iterator[Event]:
    started: set[str] = set()
    unfinished: dict[tuple[str, int], bytes] = {}  # output arrives in chunks, not lines
    for status in _statuses(stream):
        if isinstance(status, str):
            yield Event("client", status)
            continue
        for vertex in status.get("vertexes") or ():
            step = vertex["digest"]
            if vertex.get("started") and step not in started:
                started.add(step)
                yield Event("started", vertex.get("name", "") + (" (cached)" if vertex.get("cached") else ""), step)
            if vertex.get("error") and not vertex["error"].endswith("context canceled"):
                yield Event("failed", vertex["error"], step)
        for log in status.get("logs") or ():
            source = (log["vertex"], log.get("stream", 1))
            *lines, rest = (unfinished.pop(source, b"") + base64.b64decode(log.get("data", ""))).split(b"\n")
            if len(rest) > _LONGEST_LINE:
                lines.append(rest)
            elif rest:
                unfinished[source] = rest
            yield from (Event("output", line.decode(errors="replace").rstrip("\r"), source[0]) for line in lines)
    yield from (Event("output", rest.decode(errors="replace"), step) for (step, _), rest in unfinished.items())


def _statuses(stream: Iterable[bytes]) -> Iterator[dict[str, Any] | str]:
    """JSON objects, and the plain lines that follow a failure. buildx 0.13 spreads an object over many lines."""
    lines = iter(stream)
    for text in lines:
        if text == b"{\n":
            text += b"".join(iter(lambda: next(lines, b"}\n"), b"}\n")) + b"}"
        try:
            status = json.loads(text)
        except ValueError:
            status = None
        yield status if isinstance(status, dict) else text.decode(errors="replace").rstrip()
