"""Plans a run: locks each cell, and finds the artefacts that the store lacks. A cell that fails stops no other."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from imgbuild.checks import failures
from imgbuild.ci.run import ARTEFACT_STAGES, LOCK_FILE, PLAN_FILE
from imgbuild.engine.transfers import RegistryError
from imgbuild.errors import FailedError, ImgbuildError
from imgbuild.files import write_atomically
from imgbuild.lock.format import read_lock, section_as_json, write_lock
from imgbuild.lock.resolution import Resolution
from imgbuild.matrix.git_requirements import DEFAULT_REF
from imgbuild.matrix.selection import Choice, every_choice
from imgbuild.pipeline.decisions import decide
from imgbuild.pipeline.tasks import build_levels, needed_for
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.plan import Plan
from imgbuild.registry.client import Repository
from imgbuild.release.changes import changes_between
from imgbuild.release.evidence import find_published
from imgbuild.release.snapshots import of_contents, of_section
from imgbuild.reports.ci import ArtefactJob, CellJob, InCell, RunPlan
from imgbuild.reports.matrix import Action
from imgbuild.reports.releases import Contents
from imgbuild.sources.base import Access
from imgbuild.sources.git import GitSource
from imgbuild.sources.python import PackagesEntry
from imgbuild.workspace import Workspace


@dataclass
class Planner:
    workspace: Workspace
    images: str  # the repository
    channel: str
    follow: bool
    gpu_runners: Mapping[str, str]
    _artefacts: dict[str, ArtefactJob] = field(default_factory=dict)
    _new: set[str] = field(default_factory=set)  # repositories
    _followed: set[str] = field(default_factory=set)

    def plan(self, stacks: Sequence[str], folder: Path) -> RunPlan:
        choices = list(every_choice(self.workspace.definitions, stacks, Choice()))
        write_lock(folder / LOCK_FILE, read_lock(self.workspace.lock_path))
        self.workspace = replace(self.workspace, lock_path=folder / LOCK_FILE)
        jobs = [self._job(choice) for choice in choices]
        # Every cell is locked before any is planned, so that the keys are those of the lock that the jobs will read.
        for step in (self._lock, self._fill):
            for choice, job in zip(choices, jobs, strict=True):
                try:
                    if not job.error:
                        step(choice, job)
                except ImgbuildError as error:
                    job.error = self.workspace.site.redacted(str(error))
                    self.workspace.listener.warn(f"{job.id}: {job.error}")
        left_out = [name for name in self.workspace.definitions.own_stacks if name not in stacks]
        plan = RunPlan(channel=self.channel, artefacts=list(self._artefacts.values()), cells=jobs, left_out=left_out)
        write_atomically(folder / PLAN_FILE, plan.to_json() + "\n")
        return plan

    def _job(self, choice: Choice) -> CellJob:
        assert choice.toolchain
        assert choice.archs
        stack, toolchain, arch = choice.stack, choice.toolchain, choice.archs[0]
        runner = self.gpu_runners.get(arch, "")
        return CellJob(id=f"{stack}-{toolchain}-{arch}", stack=stack, toolchain=toolchain, arch=arch, gpu_runner=runner)

    def _lock(self, choice: Choice, _job: CellJob) -> None:
        if self.follow:
            cell = self.workspace.cell(choice)
            # A stack's archs share their pins, so a branch moves once for all of them.
            moving = (
                []
                if cell.label in self._followed
                else branch_pins(self.workspace.locks.look_up(cell), self.workspace.access)
            )
            self.workspace.lock(cell, moving)
            self._followed.add(cell.label)

    def _fill(self, choice: Choice, job: CellJob) -> None:
        cell = self.workspace.cell(choice, as_locked=True)  # the jobs build with --locked
        plan = self.workspace.plan(cell, shares=self.workspace.site.shares)
        if missing := plan.resolution.missing:
            remedy = "Run `imgbuild lock --all`, and commit the lock."
            raise FailedError(f"not locked: {', '.join(map(str, missing))}", remedy=remedy)
        self._compare_with_last_good(plan, job)
        if broken := failures(plan.resolution.check_rules()):
            raise FailedError("\n".join(f"{check.name}: {check.detail}" for check in broken))
        decisions = decide(plan, self.workspace)
        if decisions.trouble and not self._is_for_want_of(self.workspace.site.store, decisions.trouble):
            raise decisions.trouble
        needed = artefact_jobs(plan.stored, decisions.in_store, job)
        self._artefacts |= {one.id: one for one in needed if one.id not in self._artefacts}
        job.needs = [one.id for one in needed if one.stage != "shares"]
        job.share_jobs = [one.id for one in needed if one.stage == "shares"]
        job.artefacts = len(plan.parts)

    def _is_for_want_of(self, repository: str | None, error: ImgbuildError) -> bool:
        """Whether a look-up was refused only because this is the first run, which will make the repository."""
        if not (repository and isinstance(error, RegistryError) and error.refused):
            return False
        if repository not in self._new and Repository(repository, self.workspace.site).is_new():
            self._new.add(repository)
            self.workspace.listener.warn(f"{repository} does not exist yet, so it is taken as empty")
        return repository in self._new

    def _compare_with_last_good(self, plan: Plan, job: CellJob) -> None:
        try:
            published = find_published(f"{self.images}:{self.channel}-{job.id}", self.workspace.site)
        except RegistryError as error:
            if self._is_for_want_of(self.images, error):
                return
            raise
        if published and (contents := published.record("contents", Contents)):
            cell = plan.resolution.cell
            planned = of_section(section_as_json(plan.resolution.entries), cell.archs)
            planned.values["toolchain"] = {name: cell.pins[name] for name in ("rocm", "python")}
            planned.values["artefact"] = {name: artefact.key for name, artefact in plan.parts.items()}
            job.last_good, job.last_size = published.reference, contents.size
            job.changes = changes_between(of_contents(contents), planned)


def artefact_jobs(artefacts: Mapping[str, Artefact], in_store: Collection[str], cell: InCell) -> list[ArtefactJob]:
    """A job for each artefact that the store lacks, and for the shares of such a component.

    A job builds for itself what no earlier stage has brought. So a share may fail without stopping its component.
    """
    stages = _stages(artefacts)
    shares = {name for name, artefact in artefacts.items() if artefact.kind == "share"}
    actions: dict[str, Action] = {name: "pull" if name in in_store else "build" for name in artefacts}
    lacking = [name for name in needed_for(artefacts.keys() - shares, artefacts, actions) if name not in in_store]
    ids = {name: f"{name}-{artefacts[name].key[:12]}" for name in lacking}
    count = max(len(shares.intersection(artefact.needs)) for artefact in artefacts.values())
    awaited = ids.keys() - shares
    return [
        ArtefactJob(
            **cell.model_dump(include={"stack", "toolchain", "arch"}),
            id=job_id,
            artefact=name,
            stage=ARTEFACT_STAGES[stages[name]],
            shares=count if count and artefacts[name].kind in ("share", "component") else None,
            needs=[ids[need] for need in artefacts[name].needs if need in awaited and stages[need] < stages[name]],
        )
        for name, job_id in ids.items()
    ]


def _stages(artefacts: Mapping[str, Artefact]) -> dict[str, int]:
    """By its level in the task graph. The last stage takes all deeper levels too, and shares have their own."""
    of_shares, last = ARTEFACT_STAGES.index("shares"), len(ARTEFACT_STAGES) - 1
    return {
        name: of_shares if artefacts[name].kind == "share" else level if level < of_shares else last
        for name, level in build_levels(artefacts).items()
    }


def branch_pins(resolution: Resolution, access: Access) -> list[str]:
    """The pins that a nightly moves. A commit, a tag or a pull request stays where the lock has it."""
    cell, packages = resolution.cell, resolution.entries.get(resolution.image_slot)
    asked = packages.own_builds if isinstance(packages, PackagesEntry) else {}
    refs = {name: asked[name].ref or "" if name in asked else cell.pins[name] for name in cell.built}
    sources = {name: GitSource(repository=part.git, pin=refs[name]) for name, part in cell.built.items() if part.git}
    return [name for name, source in sources.items() if source.pin == DEFAULT_REF or source.names_a_branch(access)]
