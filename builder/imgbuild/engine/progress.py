"""Turns BuildKit's `--progress rawjson` stream into steps and lines of output."""

import base64
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

_LONGEST_LINE = 1 << 20


@dataclass(frozen=True)
class Event:
    kind: Literal["step", "output", "error"]
    text: str


def events(stream: Iterable[bytes]) -> Iterator[Event]:
    announced: set[str] = set()
    unfinished: dict[tuple[str, int], bytes] = {}  # output arrives in chunks, not lines
    for raw in stream:
        try:
            status = json.loads(raw)
        except ValueError:
            status = None
        if not isinstance(status, dict):
            # After a failure the client adds plain text.
            yield Event("error", raw.decode(errors="replace").rstrip())
            continue
        for vertex in status.get("vertexes", ()):
            if vertex.get("started") and vertex["digest"] not in announced:
                announced.add(vertex["digest"])
                yield Event("step", vertex.get("name", "") + (" (cached)" if vertex.get("cached") else ""))
        for log in status.get("logs", ()):
            source = (log["vertex"], log.get("stream", 1))
            *lines, rest = (unfinished.pop(source, b"") + base64.b64decode(log.get("data", ""))).split(b"\n")
            if len(rest) > _LONGEST_LINE:
                lines.append(rest)
            elif rest:
                unfinished[source] = rest
            yield from (Event("output", line.decode(errors="replace").rstrip("\r")) for line in lines)
    yield from (Event("output", rest.decode(errors="replace")) for rest in unfinished.values())
