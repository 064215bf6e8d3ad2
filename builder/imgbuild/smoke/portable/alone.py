"""Runs imgbuild's smoke tests from inside the image that this file was exported for."""

import argparse
import hashlib
import json
import os
import signal
import sys
import tempfile
import time
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from imgbuild.checks import failures
from imgbuild.errors import FailedError, HostError, ImgbuildError, UsageError, require_known
from imgbuild.files import write_atomically
from imgbuild.host.gpus import Gpu, find_gpus, require_gpu, unavoidable_mask, usable_gpus
from imgbuild.host.job import NETWORK_VARIABLES, RANK_VARIABLES, Task, matching, task_of
from imgbuild.host.masks import HIP_MASK, MASKS
from imgbuild.smoke.portable.checker import Checker, Outcome, Setting
from imgbuild.smoke.portable.output import end_of
from imgbuild.smoke.portable.subject import MODEL_CHECK, Probe, Subject

EXPORT_FILE, WORK_FILES = "export.json", "work/"  # in the archive

_ACROSS_TASKS = "all-reduce"
_OF_THE_HOST = ("PYTHONPATH", "PYTHONHOME", "HSA_OVERRIDE_GFX_VERSION")
_INTERRUPTED = 130


@dataclass(frozen=True)
class Export:
    """What `imgbuild export` has recorded of the image."""

    image: str
    image_id: str
    marks: dict[str, str | None]  # the sha256 of the files that tell it from other images. None where it has none
    layers: list[str]
    origin_path: str  # where an image file lists its own
    variables: dict[str, str]  # the image's own, which a runtime may have dropped
    launch_env: dict[str, str | None]
    jit_folders: dict[str, str]  # by variable
    workdir: str
    has_user: bool  # one of its own, whose home may hold packages
    subject: Subject


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with zipfile.ZipFile(sys.argv[0]) as archive, tempfile.TemporaryDirectory(prefix="imgbuild-") as scratch:
            fields = json.loads(archive.read(EXPORT_FILE))
            export = Export(**fields | {"subject": Subject.of(fields["subject"])})
            arguments = _parse(export)
            _require_same_image(export)
            archive.extractall(scratch, [name for name in archive.namelist() if name.startswith(WORK_FILES)])
            _test(export, arguments, Path(scratch, WORK_FILES))
    except ImgbuildError as error:
        _say(f"error: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        _say(f"error: {error}")
        sys.exit(HostError.exit_code)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def mark_of(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def _parse(export: Export) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=f"Runs the smoke tests of {export.image}, from inside it.")
    parser.add_argument("checks", nargs="*", metavar="CHECK", help="run only these; the others are reported as not run")
    parser.add_argument("-o", "--output", metavar="FILE", help="the report, or - for stdout; the logs go beside it")
    parser.add_argument("--require-gpu", action="store_true", help="fail if no GPU of the image's archs is here")
    parser.add_argument("--gpus", metavar="LIST", help="the GPUs to test on, such as 0,3")
    parser.add_argument("--online", action="store_true", help="also run the checks that download")
    parser.add_argument("--model", type=Path, metavar="FOLDER", help="the model for the reference GRPO run")
    parser.add_argument("--timeout", type=int, default=3600, metavar="SECONDS", help="for all checks together")
    parser.add_argument("--backend", choices=["nccl", "gloo"], help=f"for {_ACROSS_TASKS}; gloo needs no GPU")
    return parser.parse_intermixed_args()


def _require_same_image(export: Export) -> None:
    differing = [name for name, mark in export.marks.items() if mark_of(_content(name)) != mark]
    # Only its layers tell an image from another build of the same inputs, and only an exported file knows those.
    if (origin := _content(export.origin_path)) and json.loads(origin)["layers"] != export.layers:
        differing.append(export.origin_path)
    if differing:
        raise UsageError(
            f"these tests are for {export.image}, and this is not that image: {differing[0]} differs",
            remedy="Run them inside that image, or export this one's with `imgbuild export IMAGE --as tests`.",
        )


def _content(path: str) -> bytes | None:
    return Path(path).read_bytes() if Path(path).is_file() else None


def _test(export: Export, arguments: argparse.Namespace, work: Path) -> None:
    task = task_of(os.environ)
    subject = _subject(export.subject, arguments, task)
    if arguments.require_gpu:
        require_gpu(subject.archs, arguments.gpus)
    gpus, why_no_gpu = usable_gpus(subject.archs, arguments.gpus)
    # Every task of a job comes to the same result, so the first speaks for all.
    is_first = not (task and task.rank)
    report = Path(arguments.output).absolute() if is_first and arguments.output not in (None, "-") else None
    if report:
        _clear(report)
    _set_environment(export, work, task)
    entrances = {count: _entrance(gpus[:count]) for count in range(len(gpus) + 1)}
    setting = Setting(
        entrances=entrances,
        users_entrances=entrances,
        python=sys.executable,
        work_folder=str(work),
        script_folder=export.workdir or "/",
        logs=report.parent if report else work,
        deadline=time.time() + arguments.timeout,
        gpus=len(gpus),
        why_no_gpu=why_no_gpu,
        online=arguments.online,
    )
    outcomes = []
    for name in subject.checks:
        if arguments.checks and name not in arguments.checks:
            outcomes.append(Outcome(name, "not-run", f"only {', '.join(arguments.checks)} was asked for"))
            continue
        outcomes.append(outcome := Checker(name, subject, setting).check())
        if is_first or outcome.status == "fail":
            _say(f"{name}  {outcome.status}  {outcome.detail}")
        if outcome.status == "fail" and not report and (log := work / f"smoke-{name}.log").exists():
            _say(end_of(log, lines=20))  # the log goes with the scratch folder
    document = _document(export, gpus, outcomes, arguments.checks)
    if report:
        write_atomically(report, document)
    elif is_first and arguments.output:
        sys.stdout.write(document)
    if failed := failures(outcomes):
        raise FailedError(f"failed: {', '.join(check.name for check in failed)}")


def _subject(subject: Subject, arguments: argparse.Namespace, task: Task | None) -> Subject:
    require_known("check", arguments.checks, {*subject.checks, _ACROSS_TASKS}, place="")
    if task and arguments.checks != [_ACROSS_TASKS]:
        raise UsageError(
            f"this job has {task.world_size} tasks, and each check but {_ACROSS_TASKS} takes a whole node",
            remedy=f"Start one task, or name that check: python {sys.argv[0]} {_ACROSS_TASKS}",
        )
    if task or arguments.backend or _ACROSS_TASKS in {*arguments.checks} - subject.probes.keys():
        flags = ("--backend", arguments.backend) if arguments.backend else ()
        subject = subject.with_probe(_ACROSS_TASKS, Probe(module="all_reduce", args=flags))
    if arguments.model and not arguments.model.is_dir():
        raise UsageError(f"{arguments.model} is no folder", place="--model", remedy="Mount it into the container.")
    has_model = arguments.model and MODEL_CHECK in subject.probes
    return subject.with_model(str(arguments.model.absolute())) if has_model else subject


def _clear(report: Path) -> None:
    """So that an earlier run's report cannot stand for this one, and a folder that takes no file is found at once."""
    if report.exists() and not report.is_file():
        raise UsageError("is not a regular file", place=str(report), remedy="Name a file, or - for stdout.")
    try:
        write_atomically(report, "")
        report.unlink()
    except OSError as error:
        remedy = "Name a file in a folder that is mounted, and that you may write to."
        raise UsageError(f"cannot be written: {error.strerror}", place=str(report), remedy=remedy) from error


def _set_environment(export: Export, work: Path, task: Task | None) -> None:
    """As near as can be to a new container's, although a cluster's runtime brings the user's home and variables."""
    # A probe that starts ranks of its own would take the job's for them.
    for name in matching(os.environ, _OF_THE_HOST + (() if task else RANK_VARIABLES)):
        del os.environ[name]
    jobs_own = matching(os.environ, NETWORK_VARIABLES)
    variables = {**export.variables, **os.environ, **export.launch_env, **jobs_own, **(task.variables if task else {})}
    variables |= {name: str(work / "jit" / folder) for name, folder in export.jit_folders.items()}
    variables["WANDB_MODE"] = "offline"
    if not export.has_user:  # the caller's home may hold other packages, and caches that other nodes write to
        variables |= {"HOME": str(work), "XDG_CACHE_HOME": None}
    os.environ.clear()
    os.environ.update({name: value for name, value in variables.items() if value is not None})


def _entrance(gpus: list[Gpu]) -> list[str]:
    """The container has its devices already, so only a mask can hide some."""
    mask = unavoidable_mask(gpus, reachable=find_gpus())
    return ["env", *(word for name in MASKS for word in ("-u", name)), *([f"{HIP_MASK}={mask}"] if mask else [])]


def _document(export: Export, gpus: Sequence[Gpu], outcomes: Sequence[Outcome], only: Sequence[str]) -> str:
    checks = [{key: value for key, value in asdict(one).items() if value != {}} for one in outcomes]
    fields = {
        "schema": 1,
        "image_id": export.image_id,
        "gpu_archs": sorted({gpu.arch for gpu in gpus}),
        "checks": checks,
    }
    return json.dumps(fields | ({"only": only} if only else {}), indent=2) + "\n"


def _say(text: str) -> None:
    sys.stderr.write(f"{text}\n")
