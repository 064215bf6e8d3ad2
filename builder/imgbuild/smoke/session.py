"""Starts the containers, runs the suite against them, and writes the reports."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from imgbuild.engine.containers import Container
from imgbuild.engine.engine import Engine
from imgbuild.errors import HostError
from imgbuild.files import write_atomically
from imgbuild.host.gpus import Gpu, find_gpus, mask_warnings, select_gpus
from imgbuild.host.launch import Launch, plan_launch
from imgbuild.manifest import ManifestProbe
from imgbuild.network.site import CA_VARIABLES, Site
from imgbuild.reports.base import SmokeCheck
from imgbuild.reports.images import SmokeReport, SmokeResults
from imgbuild.smoke.hub import hub_variables, model_folder
from imgbuild.smoke.subject import discover, from_manifest
from imgbuild.smoke.suite_input import JOB_VARIABLE, PROBE_FILES, WORK_FOLDER, SuiteInput, gpus_given

_HERE = Path(__file__).parent
_GRACE_SECONDS = 30
_MODEL_CHECK = "grpo-reference"
_MODEL_FOLDER = f"{WORK_FOLDER}/model"
_MODEL_SECONDS = 1800
_CA_BUNDLE = f"{WORK_FOLDER}/ca.pem"


@dataclass(frozen=True)
class SmokeOptions:
    time_limit: int = 3600
    require_gpu: bool = False
    gpus: str | None = None
    model: str | None = None
    archs: tuple[str, ...] = ()  # of an image without a manifest
    online: bool = False  # gives the container the site's network, for the checks that download
    report_dir: Path | None = None


def usable_gpus(archs: tuple[str, ...], choice: str | None = None, root: Path = Path("/")) -> tuple[list[Gpu], str]:
    """The GPUs to test on, or why there are none."""
    found = find_gpus(root)
    gpus = select_gpus(found, os.environ, choice)
    wanted = f"needs a {' or '.join(archs)} GPU" if archs else "needs an AMD GPU"
    if others := sorted({gpu.arch for gpu in gpus} - set(archs or (gpu.arch for gpu in gpus))):
        return [], f"{wanted}, and this host has {', '.join(others)}"
    if not gpus and (warnings := mask_warnings(found, os.environ, choice)):
        return [], f"{wanted}, and {warnings[-1]}"
    return gpus, f"{wanted}, and this host has none"


def require_gpu(archs: tuple[str, ...], choice: str | None = None, root: Path = Path("/")) -> None:
    gpus, why_none = usable_gpus(archs, choice, root)
    if not gpus:
        raise HostError(f"--require-gpu: the image {why_none}", remedy="Run it on a GPU node, or choose with --gpus.")


def smoke_test(
    engine: Engine, site: Site, image: str, options: SmokeOptions, logs: Path, root: Path = Path("/")
) -> SmokeReport:
    image_id = engine.images.require(image).id
    manifest = engine.containers.read_manifest(image_id)
    archs = manifest.archs if manifest else options.archs
    if options.require_gpu:
        require_gpu(archs, options.gpus, root)
    gpus, why_no_gpu = usable_gpus(archs, options.gpus, root)
    gpu_archs = tuple(sorted({gpu.arch for gpu in gpus}))
    folder = (options.report_dir or logs).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    model = model_folder(options.model, site) if options.model else None

    plan = partial(
        plan_launch,
        image=image_id,
        environ=os.environ,
        launch_env=manifest.launch_env if manifest else {},
        root=root,
        gpus=options.gpus,
        isolated=True,
    )
    with ExitStack() as stack:
        # GPUs are chosen by device and not by a mask, so each number of GPUs needs a container of its own.
        @cache
        def container_with(count: int) -> Container:
            return stack.enter_context(_started(engine, site, plan(most_gpus=count), options))

        main = container_with(len(gpus))
        python = main.execute(["sh", "-c", "command -v python || echo python3"]).stdout.strip()
        subject = from_manifest(manifest) if manifest else discover(main, python, archs or gpu_archs)
        counts = {
            name: gpus_given(probe, len(gpus))
            for name, probe in subject.probes.items()
            if options.online or not probe.downloads
        }
        if model and _MODEL_CHECK in counts:
            container_with(counts[_MODEL_CHECK]).copy_in({_MODEL_FOLDER: model})
        job = SuiteInput(
            containers={count: container_with(count).id for count in {len(gpus), *counts.values()}},
            python=python,
            deadline=time.time() + options.time_limit,
            results=logs / "smoke-results.jsonl",
            logs=folder,
            expected=subject.expected,
            components=subject.components,
            probes=_with_model(subject.probes) if model else subject.probes,
            gpus=len(gpus),
            why_no_gpu=why_no_gpu,
            online=options.online,
        )
        checks = _run_suite(job, logs / "smoke-job.json", folder / "smoke.xml")
    results = SmokeResults(image_id=image_id, gpu_archs=gpu_archs, checks=checks)
    write_atomically(folder / "smoke.json", results.to_json() + "\n")
    return SmokeReport(**dict(results), image=image, reports=str(folder))


@contextmanager
def _started(engine: Engine, site: Site, launch: Launch, options: SmokeOptions) -> Iterator[Container]:
    """An idle container that holds the probes."""
    settings, files = launch.container_options(), dict(PROBE_FILES)
    if options.online:
        variables = {**settings.variables, **site.proxy_variables(), **hub_variables(site)}
        if site.ca_bundle:
            files[_CA_BUNDLE] = site.ca_bundle
            variables |= dict.fromkeys(CA_VARIABLES, _CA_BUNDLE)
        settings = replace(settings, network=site.network, variables=variables)
    lifetime = options.time_limit + 10 * _GRACE_SECONDS
    with engine.containers.running(launch.image, settings, lifetime=lifetime) as container:
        container.copy_in(files)
        yield container


def _with_model(probes: dict[str, ManifestProbe]) -> dict[str, ManifestProbe]:
    changes = {"args": ("--model", _MODEL_FOLDER), "timeout": _MODEL_SECONDS}
    return {name: probe.model_copy(update=changes) if name == _MODEL_CHECK else probe for name, probe in probes.items()}


def _run_suite(job: SuiteInput, job_file: Path, junit: Path) -> list[SmokeCheck]:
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
    checks = [SmokeCheck(**json.loads(line)) for line in job.results.read_text().splitlines()]
    if exit_code != int(any(check.status == "fail" for check in checks)):
        checks.append(SmokeCheck("smoke", "fail", f"the suite did not run to its end. Log: {log}"))
    return checks
