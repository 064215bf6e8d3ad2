"""What the session hands to the pytest suite, which runs in a process of its own."""

from pathlib import Path

from pydantic import BaseModel

from imgbuild.manifest import ManifestComponent, ManifestProbe

JOB_VARIABLE = "IMGBUILD_SMOKE_JOB"
WORK_FOLDER = "/tmp/imgbuild"  # in the container


class Job(BaseModel):
    container: str
    python: str
    deadline: float  # by time.time()
    results: Path  # one JSON line for each check, written as it ends
    logs: Path
    expected: dict[str, str] | None  # versions by package, `python` and `rocm`; None without a manifest
    components: dict[str, ManifestComponent]
    probes: dict[str, ManifestProbe]
    gpus: int
    why_no_gpu: str
    online: bool
