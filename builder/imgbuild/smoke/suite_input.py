"""What the session hands to the pytest suite, which runs in a process of its own."""

from pathlib import Path

from pydantic import BaseModel

from imgbuild.files import PROBES
from imgbuild.manifest import ManifestComponent, ManifestProbe

JOB_VARIABLE = "IMGBUILD_SMOKE_JOB"
WORK_FOLDER = "/tmp/imgbuild"  # in the container
PROBE_FILES = {f"{WORK_FOLDER}/probes": PROBES}  # to copy into it
RESULT_MARKER = "PROBE-RESULT "  # as probes/verdict.py prints it


def gpus_given(probe: ManifestProbe, available: int) -> int:
    return available if probe.all_gpus else min(probe.gpus, available)


class SuiteInput(BaseModel):
    containers: dict[int, str]  # IDs, by the number of GPUs that each has
    python: str
    deadline: float  # by time.time()
    results: Path  # one JSON line for each check, written as it ends
    logs: Path
    expected: dict[str, str] | None  # versions by package, `python` and `rocm`; None without a manifest
    components: dict[str, ManifestComponent]
    probes: dict[str, ManifestProbe]
    gpus: int  # how many the tests may use
    why_no_gpu: str
    online: bool
