"""Starts a container, runs the suite against it, and writes the reports."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from imgbuild.checks import Check
from imgbuild.engine import containers
from imgbuild.engine.client import require_image
from imgbuild.errors import HostError
from imgbuild.files import write_atomically
from imgbuild.host.gpus import Gpu, find_gpus, select_gpus
from imgbuild.host.launch import plan_launch
from imgbuild.manifest import ManifestProbe
from imgbuild.smoke.job import JOB_VARIABLE, WORK_FOLDER, Job
from imgbuild.smoke.models import model_folder
from imgbuild.smoke.subject import discover, from_manifest

_HERE = Path(__file__).parent
_GRACE_SECONDS = 30
_MODEL_CHECK = "grpo-reference"
_MODEL_SECONDS = 1800


@dataclass(frozen=True)
class SmokeOptions:
    time_limit: int = 3600
    require_gpu: bool = False
    gpus: str | None = None
    model: str | None = None
    archs: tuple[str, ...] = ()  # of an image without a manifest
    network: str | None = None  # lets the checks that download run
    report_dir: Path | None = None


@dataclass(frozen=True)
class SmokeReport:
    image_id: str
    gpu_archs: tuple[str, ...]  # those that the checks ran on
    checks: list[Check]
    folder: Path


def usable_gpus(archs: tuple[str, ...], choice: str | None = None) -> tuple[list[Gpu], str]:
    """The GPUs to test on, or why there are none."""
    gpus = select_gpus(find_gpus(), os.environ, choice)
    wanted = f"needs a {' or '.join(archs)} GPU" if archs else "needs an AMD GPU"
    if others := sorted({gpu.arch for gpu in gpus} - set(archs or (gpu.arch for gpu in gpus))):
        return [], f"{wanted}, and this host has {', '.join(others)}"
    return gpus, f"{wanted}, and this host has none"


def require_gpu(archs: tuple[str, ...], choice: str | None = None) -> None:
    gpus, why_none = usable_gpus(archs, choice)
    if not gpus:
        raise HostError(f"--require-gpu: the image {why_none}", remedy="Run it on a GPU node, or choose with --gpus.")


def smoke_test(image: str, options: SmokeOptions, logs: Path) -> SmokeReport:
    image_id = str(require_image(image).id)
    manifest = containers.read_manifest(image_id)
    archs = manifest.archs if manifest else options.archs
    if options.require_gpu:
        require_gpu(archs, options.gpus)
    gpus, why_no_gpu = usable_gpus(archs, options.gpus)
    gpu_archs = tuple(sorted({gpu.arch for gpu in gpus}))
    folder = (options.report_dir or logs).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    files = {f"{WORK_FOLDER}/probes": _HERE / "probes"}
    if options.model:
        files[f"{WORK_FOLDER}/model"] = model_folder(options.model)

    launch = plan_launch(
        image=image_id,
        environ=os.environ,
        launch_env=manifest.launch_env if manifest else {},
        gpus=options.gpus if gpus else "none",
        isolated=True,
    )
    settings = launch.sdk_options() | ({"network_mode": options.network} if options.network else {})
    with containers.running(image_id, lifetime=options.time_limit + 10 * _GRACE_SECONDS, **settings) as container:
        containers.copy_in(container, files)
        python = containers.execute(container, ["sh", "-c", "command -v python || echo python3"]).stdout.strip()
        subject = from_manifest(manifest) if manifest else discover(container, python, archs or gpu_archs)
        job = Job(
            container=str(container.id),
            python=python,
            deadline=time.time() + options.time_limit,
            results=logs / "smoke-results.jsonl",
            logs=folder,
            expected=subject.expected,
            components=subject.components,
            probes=_with_model(subject.probes) if options.model else subject.probes,
            gpus=len(gpus),
            why_no_gpu=why_no_gpu,
            online=bool(options.network),
        )
        checks = _run_suite(job, logs / "smoke-job.json", folder / "smoke.xml")
    document = {"schema": 1, "image_id": image_id, "gpu_archs": gpu_archs, "checks": list(map(asdict, checks))}
    write_atomically(folder / "smoke.json", json.dumps(document, indent=2) + "\n")
    return SmokeReport(image_id, gpu_archs, checks, folder)


def _with_model(probes: dict[str, ManifestProbe]) -> dict[str, ManifestProbe]:
    changes = {"args": ("--model", f"{WORK_FOLDER}/model"), "timeout": _MODEL_SECONDS}
    return {name: probe.model_copy(update=changes) if name == _MODEL_CHECK else probe for name, probe in probes.items()}


def _run_suite(job: Job, job_file: Path, junit: Path) -> list[Check]:
    job_file.write_text(job.model_dump_json())
    job.results.write_text("")
    # The user's own pytest settings and plugins must not reach the suite.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment |= {JOB_VARIABLE: str(job_file), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", str(_HERE / "suite.py"), f"--junitxml={junit}", f"--rootdir={_HERE}"]
    command += ["-c", os.devnull, "--noconftest", "-p", "no:cacheprovider", "--import-mode=importlib"]
    log = job.logs / "smoke-pytest.log"
    exit_code = None
    with log.open("w") as output, suppress(subprocess.TimeoutExpired):
        seconds = job.deadline - time.time() + _GRACE_SECONDS
        exit_code = subprocess.run(command, env=environment, stdout=output, stderr=output, timeout=seconds).returncode
    checks = [Check(**json.loads(line)) for line in job.results.read_text().splitlines()]
    if exit_code != int(any(check.status == "fail" for check in checks)):
        checks.append(Check("smoke", "fail", f"the suite did not run to its end. Log: {log}"))
    return checks
