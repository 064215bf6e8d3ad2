"""A cell's way from its first check to its tag."""

import os
import shutil
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Set
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from imgbuild.audit.image import audit_image
from imgbuild.checks import Check, failures
from imgbuild.engine.artefacts import local_reference
from imgbuild.errors import FailedError, HostError, UsageError, raise_together, require_known
from imgbuild.files import new_log_folder
from imgbuild.host.gpus import find_gpus, mask_warnings, require_gpu
from imgbuild.lock.slots import BASE_SLOT, Slot
from imgbuild.matrix.cell import Cell
from imgbuild.pipeline import preflight
from imgbuild.pipeline.bundle import Bundle
from imgbuild.pipeline.decisions import Decisions, decide
from imgbuild.pipeline.early import EarlyError, EarlyTests
from imgbuild.pipeline.execution import Builders, Execution
from imgbuild.pipeline.history import note_builds
from imgbuild.pipeline.preflight import DiskGuard
from imgbuild.pipeline.rebuilds import announce_rebuilds, remember
from imgbuild.pipeline.runner import BuildRunner
from imgbuild.pipeline.store import TeamStore
from imgbuild.pipeline.tasks import needed_for
from imgbuild.pipeline.watcher import Watcher
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.plan import Plan
from imgbuild.plan.preview import shell
from imgbuild.reports.build import ArtefactResult, BuildReport
from imgbuild.smoke.session import SmokeOptions, smoke_test
from imgbuild.workspace import Workspace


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
    bundle: Bundle | None = None  # in place of the network
    flags: str = ""  # those of the command line that another command for the same cell needs too


class Build:
    def __init__(
        self, workspace: Workspace, cell: Cell, options: BuildOptions, watcher: Watcher, report: BuildReport
    ) -> None:
        self._report = report
        self._workspace = workspace
        self._engine = workspace.engine
        self._cell = cell
        self._options = options
        self._watcher = watcher

    def run(self) -> None:
        started = time.monotonic()
        try:
            plan = self._locked_plan()
            self._get_artefacts(plan, self._options.only)
            if not self._options.only:
                self._test_and_tag(plan)
        finally:
            self._report.seconds = round(time.monotonic() - started, 2)

    def make(self, plan: Plan) -> None:
        """Gets the artefacts under `only` of a plan that was not made from the lock. It judges and tags nothing."""
        raise_together(preflight.missing_tools(self._engine))
        self._get_artefacts(plan, self._options.only)

    def save(self, bundle: Bundle) -> tuple[Plan, list[str], int]:
        """Gets all that the build would download, and compiles nothing. Also returns what was new, and the size."""
        plan = self._locked_plan()
        current = bundle.current(plan, self._engine)
        if new := [name for name in plan.downloaded if name not in current]:
            below = current.intersection(need for name in new for need in plan.artefacts[name].needs)
            bundle.load_these([plan.artefacts[name] for name in sorted(below)], self._engine, self._watcher)
            self._get_artefacts(plan, new)
        return plan, new, bundle.save(plan, new, self._engine, self._watcher)

    def make_shell(self, tag: str) -> None:
        """Builds an image of the build environment of the one component under `only`."""
        [name], buildx = self._options.only, self._engine.buildx
        components = self._workspace.locks.look_up(self._cell).cell.components
        from_source = [name for name, component in components.items() if component.has_source_files]
        require_known("component with a build", [name], from_source, place="--shell")
        stages = shell(plan := self._locked_plan(), name, opened=uuid.uuid4().hex)

        def build(runner: BuildRunner) -> None:
            with self._stage(name):
                runner.build_shell(stages, buildx.local_builder(), tag)

        self._get_artefacts(plan, stages.needs, then=build)

    @cached_property
    def _logs(self) -> Path:
        self._report.logs = str(folder := new_log_folder(self._cell.name))
        return folder

    def _locked_plan(self) -> Plan:
        shares = self._workspace.site.shares
        plan = self._workspace.plan(self._cell, shares=shares)
        base, missing = plan.resolution.base, plan.resolution.missing
        self._check_rules(plan)
        require_known("artefact", self._options.only, plan.stored, place="--only")
        if self._options.locked and missing:
            raise self._not_locked(missing)
        if shares > 1 and plan.stored.keys() == plan.parts.keys():
            self._watcher.note("no component says which of its sources shares may divide, so each is compiled whole")
        if self._cell.set_pins and not (self._options.tags or self._options.only):
            self._watcher.warn(
                f"this trial replaces the stack's image {self._cell.default_tag}. To keep that, pass --tag."
            )
        if self._options.smoke:
            self._check_gpus(self._options.smoke)

        lacking = preflight.missing_tools(self._engine)
        base_is_stale = (
            not (lacking or self._options.bundle) and base is not None and base.is_stale(self._workspace.access)
        )
        if base_is_stale and self._options.locked:
            raise self._not_locked([BASE_SLOT], "--update base")
        if lacking or missing:
            lacking += self._missing_hosts(plan, [one for one in plan.artefacts.values() if not one.locked])
        raise_together(lacking)
        if not self._options.locked:
            resolution = self._workspace.lock(self._cell, ["base"] if base_is_stale else [])
            if resolution.entries != plan.resolution.entries:
                plan = self._workspace.plan_of(resolution, shares=shares)
                self._workspace.warn_once(plan.warnings)
            self._check_rules(plan)  # only now are the versions of the pinned commits known
        return plan

    def _not_locked(self, slots: list[Slot], *flags: str) -> FailedError:
        cause, command = f"not locked: {', '.join(map(str, slots))}", ["imgbuild lock", self._cell.arguments, *flags]
        remedy = "Save the bundle again for this matrix." if self._options.bundle else f"Run `{' '.join(command)}`."
        return FailedError(cause, place=str(self._workspace.lock_path), remedy=remedy)

    def _check_rules(self, plan: Plan) -> None:
        earlier, self._report.checks = self._report.checks, plan.resolution.check_rules(self._options.waive)
        for check in self._report.checks:
            if check.status == "warn" and check not in earlier:
                self._watcher.warn(f"{check.name}: {check.detail}")
        if failed := failures(self._report.checks):
            raise FailedError(
                "this combination cannot work\n" + "\n".join(f"  {check.name}: {check.detail}" for check in failed),
                remedy=f"To build it anyway: --waive {failed[0].name}",
            )

    def _check_gpus(self, smoke: SmokeOptions) -> None:
        """The smoke tests themselves would find these faults only after the compiles."""
        if not self._options.only:
            for warning in mask_warnings(find_gpus(), os.environ):
                self._watcher.warn(warning)
        if smoke.require_gpu:
            require_gpu(self._cell.archs)

    def _missing_hosts(self, plan: Plan, artefacts: list[Artefact]) -> list[HostError]:
        return preflight.missing_hosts(plan, artefacts, self._workspace.access) if self._options.probe_hosts else []

    def _get_artefacts(
        self, plan: Plan, only: Collection[str], then: Callable[[BuildRunner], None] | None = None
    ) -> None:
        decisions = self._decide(plan)
        if decisions.trouble:
            self._watcher.warn(f"the store cannot be read, so nothing is pulled from it: {decisions.trouble.cause}")
        # What the engine has is a goal too, since the store may lack it.
        goals = only or (plan.image.name, *decisions.local)
        actions = {name: decisions.actions[name] for name in needed_for(goals, plan.artefacts, decisions.actions)}
        results = self._start_results(plan, decisions, needed=actions)

        disk = DiskGuard(plan, self._engine, {*self._cell.stack.waive, *self._options.waive}, self._watcher)
        needs_toolchain = actions.get(plan.toolchain.name, "reuse") != "reuse"
        to_build = [plan.artefacts[name] for name, action in actions.items() if action in ("build", "unknown")]
        raise_together(preflight.missing_base(plan, to_build, self._engine) or self._missing_hosts(plan, to_build))
        if needs_toolchain or any(artefact.compiles for artefact in to_build):
            disk.require_room(needs_toolchain=needs_toolchain)
        store = self._store(decisions)
        builders = self._builders(store)
        if self._options.rebuild:
            remember(decisions.rebuilds.values())

        with (
            self._runner(plan, decisions, has_work=bool(then) or set(actions.values()) != {"reuse"}) as runner,
            closing(EarlyTests(runner, builders)) as early,
        ):

            def test(present: Set[str]) -> None:
                if needs_toolchain:  # it has taken its share of the disk since the first look
                    disk.require_room(needs_toolchain=False)
                self._test_early(early, present)

            def require_base(artefact: Artefact) -> None:
                raise_together(preflight.missing_base(plan, [artefact], self._engine))

            execution = Execution(plan.artefacts, results, runner, store, builders, self._watcher, test, require_base)
            try:
                execution.run(goals)
            finally:
                note_builds(plan, results.values())
            store.push_what_was_refused()
            if then:
                then(runner)
        if self._options.require_push:
            store.require_all_pushed()

    def _decide(self, plan: Plan) -> Decisions:
        bundle = self._options.bundle
        loaded = bundle.load(plan, self._engine, self._watcher) if bundle else []
        decisions = decide(plan, self._workspace, rebuild=self._options.rebuild)
        for name in plan.downloaded if bundle else ():
            if (decision := decisions.by_name[name]).action != "reuse":
                cause = f"{name} cannot be built without the network, and must be: {decision.reason}"
                raise UsageError(
                    cause, place="--bundle", remedy="Rebuild it on a connected machine, and save it again."
                )
            if name in loaded:
                decisions.by_name[name] = replace(decision, reason="loaded from the bundle")
        return decisions

    def _start_results(self, plan: Plan, decisions: Decisions, needed: Collection[str]) -> dict[str, ArtefactResult]:
        results = {
            name: ArtefactResult(name, one.key, one.action, one.reason) for name, one in decisions.by_name.items()
        }
        if self._options.only:
            self._report.artefacts = [results[name] for name in needed]
            return results
        for name in results.keys() - needed:
            results[name] = ArtefactResult(name, results[name].key, "reuse", "the image holds it", status="done")
        self._report.artefacts = [results[name] for name in plan.stored if name in needed or name in plan.parts]
        self._report.assembly = results[plan.image.name]
        return results

    def _store(self, decisions: Decisions) -> TeamStore:
        def ask(reference: str) -> str | None:
            from imgbuild.registry.look_ups import look_up

            return look_up(self._engine.transfers, site, reference)

        store = TeamStore(self._engine.artefacts, site := self._workspace.site, decisions, self._watcher, ask)
        if store.is_writable and any(decisions.rebuilds.values()):
            announce_rebuilds(site)
        return store

    def _builders(self, store: TeamStore) -> Builders:
        local = self._engine.buildx.local_builder()
        named = [self._engine.buildx.find_builder(name) for name in dict.fromkeys(self._workspace.site.builders)]
        builders = Builders(local, named or [local])
        if builders.any_elsewhere:
            store.require_writable("other builders work through the store")
        if self._options.require_push:
            store.require_writable("--require-push needs a store that takes pushes")
        return builders

    @contextmanager
    def _runner(self, plan: Plan, decisions: Decisions, *, has_work: bool) -> Iterator[BuildRunner]:
        """Its build context lasts as long as it does. An interrupt stops its builds."""
        context = self._logs / "context"
        try:
            if has_work:
                plan.write(context)
                if changed := plan.changed_in(self._workspace.plan_of(plan.resolution)):
                    raise FailedError(
                        f"{changed[0]} changed while it was being read",
                        remedy="Run it again. If the file is no source, list it under the component's `exclude`.",
                    )
                shutil.copy(context / "Dockerfile", self._logs)
            site = self._workspace.site
            yield BuildRunner(
                plan, site, self._engine, context, self._logs, self._watcher, decisions, self._options.flags
            )
        except KeyboardInterrupt:
            self._engine.buildx.stop()
            raise
        finally:
            shutil.rmtree(context, ignore_errors=True)

    def _test_early(self, early: EarlyTests, present: Set[str]) -> None:
        if self._options.only:
            return
        try:
            early.audit(self._options.waive)
            if self._options.smoke:
                early.imports(present)
        except EarlyError as error:
            self._report.checks += error.checks
            raise

    def _test_and_tag(self, plan: Plan) -> None:
        report, smoke = self._report, self._options.smoke
        image = self._engine.images.require(local_reference(plan.image.name, plan.image.key))
        report.image_id, report.size = image.id, self._engine.images.unpacked_size(image)
        with self._stage("audit"):
            report.checks += audit_image(self._engine, image.id, waive=self._options.waive).checks
        if smoke and not failures(report.checks):
            with self._stage("smoke"):
                report.checks += smoke_test(self._engine, self._workspace.site, image.id, smoke, self._logs).checks
        else:
            report.checks.append(Check("smoke", "not-run", "the audit failed" if smoke else "--no-smoke"))
        if failed := failures(report.checks):
            raise FailedError(
                f"the image failed {', '.join(check.name for check in failed)}, so no tag was moved",
                remedy=f"It is still there, as {image.id}\nLogs: {report.logs}",
            )
        tags = self._options.tags or (self._cell.default_tag,)
        for tag in tags:
            self._engine.images.tag(image.id, tag)
        report.image = tags[0]

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        self._watcher.state(name, "running")
        yield
        self._watcher.state(name, "done", finished=True)
