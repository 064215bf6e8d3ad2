"""Starts the containers, runs the suite against them, and writes the reports."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from imgbuild.engine.container import Container
from imgbuild.engine.engine import Engine
from imgbuild.engine.opened import EngineImage, OpenedImage, open_image
from imgbuild.files import write_atomically
from imgbuild.host.gpus import require_gpu, usable_gpus
from imgbuild.host.launch import Launch, plan_launch
from imgbuild.network.site import CA_VARIABLES, Site
from imgbuild.reports.base import SmokeCheck
from imgbuild.reports.images import SmokeReport, SmokeResults
from imgbuild.smoke.gpu_load import prepare_gpu_load
from imgbuild.smoke.hub import hub_variables, model_folder
from imgbuild.smoke.own_tests import run_own_tests
from imgbuild.smoke.portable.checker import Setting
from imgbuild.smoke.portable.subject import MODEL_CHECK
from imgbuild.smoke.pytest_process import GRACE_SECONDS, read_results, run_pytest
from imgbuild.smoke.subject import find_python, subject_of
from imgbuild.smoke.suite_input import JOB_VARIABLE, PROBE_FILES, WORK_FOLDER, SuiteInput
from imgbuild.waivers import GPU_LOAD_CHECK

_HERE = Path(__file__).parent
_MODEL_FOLDER = f"{WORK_FOLDER}/model"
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
    tests: Path | None = None  # a folder of the team's own pytest files
    waive: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()  # only these, and `versions`


def smoke_test(
    engine: Engine, site: Site, image: str, options: SmokeOptions, logs: Path, root: Path = Path("/")
) -> SmokeReport:
    opened = open_image(engine, image)
    image_id, user, manifest = opened.info.id, opened.info.user, opened.manifest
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
        rootless=bool(gpus) and isinstance(opened, EngineImage) and engine.info().is_rootless,
    )
    with ExitStack() as stack:
        # GPUs are chosen by device and not by a mask, so each number of GPUs needs a container of its own.
        @cache
        def container_with(count: int) -> Container:
            container = stack.enter_context(_started(opened, site, plan(most_gpus=count), options))
            if user:  # the team's scripts print to this folder
                container.execute(["chmod", "777", WORK_FOLDER])
            return container

        main = container_with(len(gpus))
        python = find_python(main)
        subject = subject_of(manifest, main, python, archs or gpu_archs, options.waive)
        subject = subject.narrowed_to(options.checks) if options.checks else subject
        if GPU_LOAD_CHECK in subject.probes:
            prepare_gpu_load(container_with(0), python, logs)
        counts = {
            name: probe.gpus_given(len(gpus))
            for name, probe in subject.probes.items()
            if options.online or not probe.downloads
        }
        if model and MODEL_CHECK in counts:
            container_with(counts[MODEL_CHECK]).copy_in({_MODEL_FOLDER: model})
            subject = subject.with_model(_MODEL_FOLDER)
        containers = {count: container_with(count) for count in {len(gpus), *counts.values()}}
        setting = Setting(
            entrances={count: container.entrance() for count, container in containers.items()},
            users_entrances={count: container.entrance(user) for count, container in containers.items()},
            python=python,
            work_folder=WORK_FOLDER,
            script_folder=opened.info.workdir or "/",
            logs=folder,
            deadline=time.time() + options.time_limit,
            gpus=len(gpus),
            why_no_gpu=why_no_gpu,
            online=options.online,
        )
        job = SuiteInput(subject=subject, setting=setting, results=logs / "smoke-results.jsonl")
        checks = _run_suite(job, logs / "smoke-job.json", junit := folder / "smoke.xml")
        if options.tests:
            entrance = main.entrance(user)
            checks += run_own_tests(options.tests, entrance, site, deadline=setting.deadline, scratch=logs, junit=junit)
    results = SmokeResults(image_id=image_id, gpu_archs=gpu_archs, checks=checks)
    write_atomically(folder / "smoke.json", results.to_json() + "\n")
    return SmokeReport(**dict(results), image=image, reports=str(folder))


@contextmanager
def _started(image: OpenedImage, site: Site, launch: Launch, options: SmokeOptions) -> Iterator[Container]:
    """An idle container that holds the probes."""
    settings, files = launch.container_options(), dict(PROBE_FILES)
    if options.online:
        variables = {**settings.variables, **site.proxy_variables(), **hub_variables(site)}
        if site.ca_bundle:
            files[_CA_BUNDLE] = site.ca_bundle
            variables |= dict.fromkeys(CA_VARIABLES, _CA_BUNDLE)
        settings = replace(settings, network=site.network, variables=variables)
    lifetime = options.time_limit + 10 * GRACE_SECONDS
    with image.running(settings, lifetime=lifetime) as container:
        container.copy_in(files)
        yield container


def _run_suite(job: SuiteInput, job_file: Path, junit: Path) -> list[SmokeCheck]:
    job_file.write_text(job.model_dump_json())
    job.results.write_text("")
    junit.unlink(missing_ok=True)  # or an earlier run's would stand for one that does not end
    arguments = [str(_HERE / "suite.py"), f"--junitxml={junit}", f"--rootdir={_HERE}"]
    arguments += ["-c", os.devnull, "--noconftest", "--import-mode=importlib"]
    log = job.setting.logs / "smoke-pytest.log"
    deadline = job.setting.deadline + GRACE_SECONDS
    exit_code = run_pytest(arguments, {JOB_VARIABLE: str(job_file)}, log=log, deadline=deadline)
    checks = read_results(job.results)
    if exit_code != int(any(check.status == "fail" for check in checks)):
        checks.append(SmokeCheck("smoke", "fail", f"the suite did not run to its end. Log: {log}"))
    return checks
