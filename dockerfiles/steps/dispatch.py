"""dispatch.py COMPILER ARGS...: takes one compile of a source that its component declares, and does a job in its place.

The job may be a batch of sibling sources, or nothing if another call or another share has the source. The call then
gives an empty object, so the build system needs no change.
One source of each family is also compiled alone. Unless its code is the same in its batch, the family has no batches.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import batches
import kernels
import log
import schedule
from calls import Call, compile_as_asked, empty_object, idle_record, once, pass_on, read, short, state
from schedule import Job


def plan_folder(call: Call, settings: dict[str, Any]) -> dict[str, Any]:
    folder = call.source.parent
    siblings = (path.stem for path in folder.iterdir() if path.suffix == call.source.suffix)
    names = [name for name in siblings if schedule.is_declared(name, settings)]
    jobs = schedule.jobs_by_call(names, settings, lambda name: batches.conditions(call.sibling(name)))
    number, count = settings["share"] or (1, 1)
    shares = schedule.shares_by_call(jobs, count, str(folder))
    own = {name: jobs[name] for name, share in shares.items() if share == number}
    empty_object()
    idle_record(folder, state()).mkdir(parents=True, exist_ok=True)
    for name in jobs.keys() - own:
        idle_record(call.sibling(name), state()).touch()
    return {
        "folder": str(folder),
        "suffix": call.source.suffix,
        "batched": [name for name, job in jobs.items() if not job or job.kind != "alone"],
        "jobs": own,
        "sources": names,
    }


def compile_as_one(call: Call, batch: Sequence[str], private: Sequence[str]) -> Path | None:
    sources = [call.sibling(name) for name in batch]
    unity = state(short(str(sources[0])) + call.source.suffix)
    once(f"{unity.stem}.written", lambda: unity.write_text(batches.as_one(sources, private)))
    return call.compile(unity, may_fail=True)


def difference(call: Call, job: Job, private: Sequence[str]) -> str | None:
    """Why the batches of this job's family cannot be trusted."""
    alone = call.compile(call.sibling(job.first_batch[-1]))
    if not (alone and (together := compile_as_one(call, job.first_batch, private))):
        return "its first batch does not compile"
    return kernels.difference(alone, together, bundler_of(call))


def bundler_of(call: Call) -> str:
    ask = [call.before[0], "-print-prog-name=clang-offload-bundler"]
    return subprocess.run(ask, stdout=subprocess.PIPE, text=True).stdout.strip()


def make_batch(call: Call, job: Job, settings: dict[str, Any], output: Path) -> None:
    """A share does not check, because the sample may be another's. The last build does."""
    private, verdict = settings["batches"]["private"], f"{short(str(call.source.parent), job.family)}.objection"
    is_known_to_differ = read(state(verdict)) not in (None, kernels.NO_KERNEL)
    together = None if is_known_to_differ else compile_as_one(call, job.sources, private)
    objection = None if settings["share"] else once(verdict, lambda: difference(call, job, private))
    if (
        objection == kernels.NO_KERNEL
        and together
        and not kernels.has_any(kernels.contents(together, bundler_of(call)))
    ):
        objection = None  # these sources are all for other archs
    if reason := objection or (None if together else "a batch does not compile"):
        log.say(f"compiling {len(job.sources)} sources of {job.family} one by one: {reason}")
        objects = [str(call.compile(call.sibling(name))) for name in job.sources]
        subprocess.run(["ld", "--relocatable", "-o", output, *objects], check=True)
    else:
        shutil.copyfile(str(together), output)
    state(f"{short(str(call.source))}.made").write_text(json.dumps([job.family, len(job.sources), reason]))


def main() -> None:
    settings, call = json.loads(os.environ["IMGBUILD_SCHEDULE"]), Call.parse(sys.argv[1:], Path.cwd())
    if not (call and schedule.is_declared(name := call.source.stem, settings)):
        pass_on(sys.argv[1:])
    folder = short(str(call.source.parent), call.source.suffix)
    plan = once(f"{folder}.plan", lambda: plan_folder(call, settings))
    if name not in plan["sources"]:  # it was generated after its siblings had begun
        pass_on(sys.argv[1:])

    with state(f"{folder}.calls").open("a") as calls:
        print(json.dumps([name, call.flags]), file=calls)
    job, output = Job(*plan["jobs"][name]) if name in plan["jobs"] else None, Path(call.files["-o"])
    if job and job.kind == "alone":
        compile_as_asked(sys.argv[1:])
        log.job_done(call.source)
        return
    if job and job.kind == "batch":
        make_batch(call, job, settings, output)
    else:
        if job:  # the sample, whose code is in its batch too
            call.compile(call.sibling(job.sources[0]))
        shutil.copyfile(empty_object(), output)
    log.job_done(call.source)
    if "-MF" in call.files:
        Path(call.files["-MF"]).write_text(f"{output}: {call.source}\n")


if __name__ == "__main__":
    main()
