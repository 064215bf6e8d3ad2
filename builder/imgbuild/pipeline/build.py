"""A cell's way from its first check to its tag."""

import os
import shutil
import time
from collections.abc import Iterator, Set
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from imgbuild.audit.image import audit_image
from imgbuild.checks import Check, failures
from imgbuild.engine import store
from imgbuild.engine.buildx import Buildx, find_builder, local_builder
from imgbuild.engine.capacity import engine_capacity
from imgbuild.engine.client import require_image, size_of
from imgbuild.engine.registry import RegistryError
from imgbuild.errors import FailedError, HostError, UsageError, unknown
from imgbuild.files import new_log_folder
from imgbuild.host.gpus import find_gpus, mask_warnings
from imgbuild.lock.files import LockFiles
from imgbuild.lock.images import is_stale
from imgbuild.lock.locker import Locker
from imgbuild.lock.resolution import Resolution
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.rules import check_rules
from imgbuild.network.site import Site
from imgbuild.pipeline import preflight
from imgbuild.pipeline.decisions import Decisions, decide
from imgbuild.pipeline.early import EarlyError, EarlyTests
from imgbuild.pipeline.runner import Maker
from imgbuild.pipeline.scheduler import Result, Schedule, fetcher_among
from imgbuild.pipeline.store import Sharing
from imgbuild.pipeline.watcher import Watcher
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.plan import Plan, make_plan
from imgbuild.smoke.session import SmokeOptions, require_gpu, smoke_test
from imgbuild.waivers import with_waivers


@dataclass(frozen=True)
class BuildOptions:
    tags: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    rebuild: tuple[str, ...] = ()
    waive: tuple[str, ...] = ()
    locked: bool = False
    probe_hosts: bool = True
    require_push: bool = False
    smoke: SmokeOptions | None = None


@dataclass
class Outcome:
    """Filled in as the build goes, so that it also describes one that failed."""

    stack: str
    toolchain: str
    archs: tuple[str, ...]
    image: str | None = None  # set once it is tagged
    image_id: str | None = None
    size: int | None = None
    seconds: float = 0.0
    logs: str | None = None
    artefacts: list[Result] = field(default_factory=list)
    assembly: Result | None = None
    checks: list[Check] = field(default_factory=list)


class Pipeline:
    def __init__(self, cell: Cell, locks: LockFiles, site: Site, options: BuildOptions, watcher: Watcher) -> None:
        self.outcome = Outcome(cell.name, cell.toolchain_name, cell.archs)
        self._cell = cell
        self._locks = locks
        self._site = site
        self._options = options
        self._watcher = watcher
        self._warned: set[Check] = set()
        self._disk_warned = False

    def run(self) -> None:
        started = time.monotonic()
        try:
            plan = self._locked_plan()
            self._build(plan)
            if not self._options.only:
                self._test_and_tag(plan)
        finally:
            self.outcome.seconds = round(time.monotonic() - started, 2)

    def _locked_plan(self) -> Plan:
        resolution = self._locks.look_up(self._cell)
        self._check(resolution)
        plan = make_plan(resolution)
        for name in set(self._options.only) - plan.artefacts.keys():
            raise unknown("artefact", name, plan.artefacts, place="--only")
        if self._options.locked and resolution.missing:
            raise _not_locked(resolution.missing, self._locks, self._cell)
        if self._options.smoke:
            self._check_gpus(self._options.smoke)

        lacking = preflight.missing_tools()
        stale = not lacking and resolution.base is not None and is_stale(resolution.base)
        if stale and self._options.locked:
            raise _not_locked(["base"], self._locks, self._cell, "--update base")
        if lacking or resolution.missing:
            unlocked = [one for one in (*plan.artefacts.values(), plan.image) if not one.locked]
            lacking += self._missing_hosts(plan, unlocked)
        preflight.raise_together(lacking)
        if self._options.locked:
            return plan
        resolution = Locker(self._cell, self._locks, self._site, self._watcher.note, ["base"] if stale else []).lock()
        self._check(resolution)  # the lock has told versions that commits hid
        return make_plan(resolution)

    def _check(self, resolution: Resolution) -> None:
        self.outcome.checks = check_rules(self._cell, versions=resolution.versions(), waive=self._options.waive)
        for check in self.outcome.checks:
            if check.status == "warn" and check not in self._warned:
                self._warned.add(check)
                self._watcher.warn(f"{check.name}: {check.detail}")
        if failed := failures(self.outcome.checks):
            raise FailedError(
                "this combination cannot work\n" + "\n".join(f"  {check.name}: {check.detail}" for check in failed),
                remedy=f"To build it anyway: --waive {failed[0].name}",
            )

    def _check_gpus(self, smoke: SmokeOptions) -> None:
        """The smoke tests would read the host's masks only after the compiles."""
        if not self._options.only:
            for warning in mask_warnings(find_gpus(), os.environ):
                self._watcher.warn(warning)
        if smoke.require_gpu:
            require_gpu(self._cell.archs)

    def _missing_hosts(self, plan: Plan, artefacts: list[Artefact]) -> list[HostError]:
        return preflight.missing_hosts(plan, artefacts, self._site) if self._options.probe_hosts else []

    def _build(self, plan: Plan) -> None:
        site, options = self._site, self._options
        decisions = decide(plan, site.store, rebuild=options.rebuild)
        if decisions.trouble:
            self._watcher.warn(f"the store cannot be read, so nothing is pulled from it: {decisions.trouble.cause}")
        results = {name: Result(**asdict(decision)) for name, decision in decisions.by_name.items()}
        needed = _needed(plan, decisions, options.only)
        for name in results.keys() - {artefact.name for artefact in needed}:
            results[name].action, results[name].reason, results[name].status = "reuse", "the image holds it", "done"
        self.outcome.artefacts = [results[one.name] for one in (needed if options.only else plan.artefacts.values())]
        self.outcome.assembly = None if options.only else results[plan.image.name]

        to_build = [artefact for artefact in needed if results[artefact.name].action in ("build", "unknown")]
        preflight.raise_together(preflight.missing_base(plan, to_build) or self._missing_hosts(plan, to_build))
        needs_toolchain = any(one.name == "toolchain" and results[one.name].action != "reuse" for one in needed)
        if needs_toolchain or any(artefact.compiles for artefact in to_build):
            self._require_disk(plan, needs_toolchain=needs_toolchain)
        # Some registries refuse a look-up until the first push has made the repository.
        refused = isinstance(decisions.trouble, RegistryError) and decisions.trouble.refused
        writable = not site.store_read_only and (refused or not decisions.trouble)
        sharing = Sharing(site.store, writable, self._watcher)
        local = local_builder()
        compilers = [find_builder(name) for name in dict.fromkeys(site.builders)] or [local]
        if not all(builder.is_local for builder in compilers):
            self._require_writable(sharing, "other builders work through the store")
        if options.require_push:
            self._require_writable(sharing, "--require-push needs a store that takes pushes")
        for name in decisions.outdated:
            store.remove(store.local_reference(name, decisions.by_name[name].key))
        with self._context(plan, needed=any(results[one.name].action != "reuse" for one in needed)) as context:
            maker = Maker(plan, site, context, self._logs(), self._watcher, Buildx(), options.rebuild)
            with closing(EarlyTests(maker, local, fetcher_among(compilers))) as early:
                checkpoint = partial(self._checkpoint, plan, early, disk_again=needs_toolchain)
                Schedule(maker, decisions, sharing, local, compilers, checkpoint).run(needed, results)
        if options.require_push and sharing.unpushed:
            raise HostError(
                f"not pushed to {sharing.store}: {', '.join(sorted(sharing.unpushed))}",
                remedy="The engine keeps them. Run this again once the store takes pushes.",
            )

    def _checkpoint(self, plan: Plan, early: EarlyTests, present: Set[str], *, disk_again: bool) -> None:
        """Comes before each compile. A test that has passed is not repeated."""
        if disk_again:  # a new toolchain has taken its share since
            self._require_disk(plan, needs_toolchain=False)
        if self._options.only:
            return
        try:
            early.audit(self._options.waive)
            if self._options.smoke:
                early.imports(present)
        except EarlyError as error:
            self.outcome.checks += error.checks
            raise

    def _require_disk(self, plan: Plan, *, needs_toolchain: bool) -> None:
        toolchain = plan.artefacts["toolchain"]
        capacity = engine_capacity([store.local_reference(toolchain.name, toolchain.key), plan.base])
        found = preflight.check_disk(plan, capacity.free_bytes, needs_toolchain=needs_toolchain)
        [check] = with_waivers([found], {*self._cell.stack.waive, *self._options.waive})
        if check.status == "fail":
            remedy = "Free some: see `docker system df` and `imgbuild prune`."
            raise HostError(check.detail, remedy=f"{remedy} To build anyway: --waive {check.name}")
        if check.status == "warn" and not self._disk_warned:
            self._disk_warned = True
            self._watcher.warn(check.detail)

    def _require_writable(self, sharing: Sharing, reason: str) -> None:
        if not (sharing.store and sharing.writable):
            error = HostError if sharing.store and not self._site.store_read_only else UsageError
            raise error(reason, remedy="Pass a --store that you can push to.")

    def _logs(self) -> Path:
        if self.outcome.logs is None:
            self.outcome.logs = str(new_log_folder(self._cell.name))
        return Path(self.outcome.logs)

    @contextmanager
    def _context(self, plan: Plan, *, needed: bool) -> Iterator[Path]:
        folder = self._logs() / "context"
        try:
            if needed:
                plan.write(folder)
                if make_plan(plan.resolution).image.key != plan.image.key:
                    raise FailedError(
                        "a source folder or patch changed while it was being read", remedy="Run it again."
                    )
                shutil.copy(folder / "Dockerfile", self._logs())
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _test_and_tag(self, plan: Plan) -> None:
        outcome = self.outcome
        image = require_image(store.local_reference(plan.image.name, plan.image.key))
        outcome.image_id, outcome.size = str(image.id), size_of(image)
        self._watcher.state("audit", "running")
        outcome.checks += audit_image(outcome.image_id, waive=self._options.waive).checks
        self._watcher.state("audit", "done", finished=True)
        if self._options.smoke and not failures(outcome.checks):
            self._watcher.state("smoke", "running")
            outcome.checks += smoke_test(outcome.image_id, self._options.smoke, self._logs()).checks
            self._watcher.state("smoke", "done", finished=True)
        else:
            outcome.checks.append(
                Check("smoke", "not-run", "the audit failed" if self._options.smoke else "--no-smoke")
            )
        if failed := failures(outcome.checks):
            raise FailedError(
                f"the image failed {', '.join(check.name for check in failed)}, so no tag was moved",
                remedy=f"It is still there, as {outcome.image_id}\nLogs: {outcome.logs}",
            )
        tags = self._options.tags or (self._cell.default_tag,)
        for tag in tags:
            store.tag(outcome.image_id, tag)
        outcome.image = tags[0]


def _needed(plan: Plan, decisions: Decisions, only: tuple[str, ...]) -> list[Artefact]:
    """The goals and whatever building them takes. What the engine has is included, since the store may lack it."""
    wanted = set(only or (plan.image.name, *decisions.local))
    ordered = [*plan.artefacts.values(), plan.image]
    for artefact in reversed(ordered):
        if artefact.name in wanted and decisions.by_name[artefact.name].action not in ("reuse", "pull"):
            wanted.update(artefact.needs)
    return [artefact for artefact in ordered if artefact.name in wanted]


def _not_locked(slots: list[str], locks: LockFiles, cell: Cell, *flags: str) -> FailedError:
    command = " ".join(["imgbuild lock", cell.arguments, *flags])
    return FailedError(f"not locked: {', '.join(slots)}", place=str(locks.path), remedy=f"Run `{command}`.")
