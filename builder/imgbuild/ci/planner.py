"""Plans a run: locks each cell, and finds the artefacts that the store lacks. A cell that fails stops no other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from imgbuild.checks import failures
from imgbuild.ci.branches import followed_pins
from imgbuild.ci.run import ARTEFACT_STAGES, LOCK_FILE, PLAN_FILE, ArtefactJob, CellJob, RunPlan
from imgbuild.errors import FailedError, ImgbuildError
from imgbuild.files import write_atomically
from imgbuild.lock.earlier import select_as_locked
from imgbuild.lock.files import LockFiles
from imgbuild.lock.format import read_lock, section_as_json, write_lock
from imgbuild.lock.locker import Locker
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.rules import check_rules
from imgbuild.matrix.selection import Choice, every_choice, select
from imgbuild.network.site import Site
from imgbuild.pipeline.decisions import decide
from imgbuild.pipeline.watcher import Watcher
from imgbuild.plan.plan import Plan, make_plan
from imgbuild.release.changes import changes_between
from imgbuild.release.evidence import find_published
from imgbuild.release.records import Contents
from imgbuild.release.snapshots import of_contents, of_section


@dataclass
class Planner:
    definitions: Definitions
    site: Site
    watcher: Watcher
    images: str  # the repository
    channel: str
    follow: bool
    gpu_runners: Mapping[str, str]
    _artefacts: dict[str, ArtefactJob] = field(default_factory=dict)
    _followed: set[str] = field(default_factory=set)

    def plan(self, stacks: Sequence[str], folder: Path) -> RunPlan:
        choices = list(every_choice(self.definitions, stacks, Choice()))
        write_lock(folder / LOCK_FILE, read_lock(self.definitions.lock_path))
        locks = LockFiles(folder / LOCK_FILE)
        jobs = [self._job(choice) for choice in choices]
        # Every cell is locked before any is planned, so that the keys are those of the lock that the jobs will read.
        for step in (self._lock, self._fill):
            for choice, job in zip(choices, jobs, strict=True):
                try:
                    if not job.error:
                        step(choice, job, locks)
                except ImgbuildError as error:
                    job.error = self.site.redacted(str(error))
                    self.watcher.warn(f"{job.id}: {job.error}")
        left_out = [name for name in self.definitions.own_stacks if name not in stacks]
        plan = RunPlan(channel=self.channel, artefacts=list(self._artefacts.values()), cells=jobs, left_out=left_out)
        write_atomically(folder / PLAN_FILE, plan.model_dump_json(indent=1) + "\n")
        return plan

    def _job(self, choice: Choice) -> CellJob:
        assert choice.toolchain
        assert choice.archs
        stack, toolchain, arch = choice.stack, choice.toolchain, choice.archs[0]
        runner = self.gpu_runners.get(arch, "")
        return CellJob(id=f"{stack}-{toolchain}-{arch}", stack=stack, toolchain=toolchain, arch=arch, gpu_runner=runner)

    def _lock(self, choice: Choice, _job: CellJob, locks: LockFiles) -> None:
        if self.follow:
            cell = select(self.definitions, choice)
            # A stack's archs share their pins, so a branch moves once for all of them.
            moving = [] if cell.label in self._followed else followed_pins(cell, self.site)
            Locker(cell, locks, self.site, self.watcher.note, moving).lock()
            self._followed.add(cell.label)

    def _fill(self, choice: Choice, job: CellJob, locks: LockFiles) -> None:
        cell = select_as_locked(self.definitions, choice, locks)  # as the jobs will, which build with --locked
        resolution = locks.look_up(cell)
        if resolution.missing:
            raise FailedError(
                f"not locked: {', '.join(resolution.missing)}", remedy="Run `imgbuild lock --all`, and commit the lock."
            )
        plan = make_plan(resolution)
        self._compare_with_last_good(plan, job)
        if broken := failures(check_rules(cell, versions=resolution.versions())):
            raise FailedError("\n".join(f"{check.name}: {check.detail}" for check in broken))
        decisions = decide(plan, self.site.store)
        if decisions.trouble:
            raise decisions.trouble
        missing = {
            name: f"{name}-{one.key[:12]}" for name, one in plan.artefacts.items() if name not in decisions.in_store
        }
        for name, job_id in missing.items():
            needs = [missing[other] for other in plan.artefacts[name].needs if other in missing]
            where = job.model_dump(include={"stack", "toolchain", "arch"})
            self._artefacts.setdefault(
                job_id, ArtefactJob(id=job_id, artefact=name, stage=_stage(plan, name), needs=needs, **where)
            )
        job.needs, job.artefacts = list(missing.values()), len(plan.artefacts)

    def _compare_with_last_good(self, plan: Plan, job: CellJob) -> None:
        published = find_published(f"{self.images}:{self.channel}-{job.id}", self.site)
        if published and (contents := published.record("contents", Contents)):
            cell = plan.resolution.cell
            planned = of_section(section_as_json(plan.resolution.entries), cell.archs)
            planned.values["toolchain"] = {name: cell.pins[name] for name in ("rocm", "python")}
            planned.values["artefact"] = {name: artefact.key for name, artefact in plan.artefacts.items()}
            job.last_good, job.last_size = published.reference, contents.size
            job.changes = changes_between(of_contents(contents), planned)


def _stage(plan: Plan, name: str) -> str:
    artefact = plan.artefacts[name]
    toolchains, tools, components = ARTEFACT_STAGES
    return components if artefact.build else tools if artefact.needs else toolchains
