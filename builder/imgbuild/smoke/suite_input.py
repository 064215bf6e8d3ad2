"""What the session hands to the pytest suite, which runs in a process of its own."""

from pathlib import Path

from pydantic import BaseModel

from imgbuild.files import PROBES
from imgbuild.smoke.portable.checker import Setting
from imgbuild.smoke.portable.subject import Subject

JOB_VARIABLE = "IMGBUILD_SMOKE_JOB"
HOST_VARIABLE, RESULTS_VARIABLE = "IMGBUILD_TESTS_HOST", "IMGBUILD_TESTS_RESULTS"  # for a team's own tests
WORK_FOLDER = "/tmp/imgbuild"  # in the container
PROBE_FILES = {f"{WORK_FOLDER}/probes": PROBES}  # to copy into it


class SuiteInput(BaseModel):
    subject: Subject
    setting: Setting
    results: Path  # one JSON line for each check, written as it ends
