"""Reading BuildKit's progress into a log."""

import base64
import json
from contextlib import closing

import pytest

from imgbuild.engine.progress import events
from imgbuild.network.site import Site
from imgbuild.pipeline.log import BuildLog


def output(step, text):
    return {"logs": [{"vertex": step, "stream": 1, "data": base64.b64encode(text.encode()).decode()}]}


STATUSES = [
    {"vertexes": [{"digest": "a", "name": "fetch", "started": "now"}]},
    output("a", "cannot reach http://me:hun"),
    {"vertexes": [{"digest": "b", "name": "other", "started": "now"}]},
    output("a", "ter2@mirror/\nwith hunter2"),
    output("b", "unrelated\n"),
    {"vertexes": [{"digest": "b", "error": "context canceled"}, {"digest": "a", "error": "exit code: 1"}]},
]


@pytest.mark.parametrize("indent", [None, 2], ids=["buildx 0.29", "buildx 0.13"])
def test_the_tail_is_the_failed_steps_own_and_holds_no_password(tmp_path, indent):
    stream = "".join(f"{json.dumps(status, indent=indent)}\n" for status in STATUSES) + "ERROR: failed to solve\n"
    site = Site(mirrors={"http://origin/": "http://me:hunter2@mirror/"})
    with closing(BuildLog(tmp_path / "log", site, lambda _: None)) as log:
        for event in events(stream.encode().splitlines(keepends=True)):
            log.take(event)
    assert log.tail() == "cannot reach http://***@mirror/\nwith ***"
    assert "ERROR: failed to solve" in log.path.read_text()
    assert "hunter2" not in log.path.read_text()
