"""Builds one artefact on one builder, and tries again where that can help."""

import re
import tempfile
import time
import uuid
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path

from imgbuild.engine.artefacts import labels_for, local_reference, remote_reference
from imgbuild.engine.buildx import Builder, BuildRequest
from imgbuild.engine.engine import Engine
from imgbuild.errors import FailedError, HostError, ImgbuildError
from imgbuild.explain.logs import explain_file
from imgbuild.files import DOCKERFILES
from imgbuild.manifest import ManifestBatches, ManifestKernels
from imgbuild.network.site import Site
from imgbuild.pipeline.decisions import Decisions
from imgbuild.pipeline.history import last_build
from imgbuild.pipeline.log import BuildLog
from imgbuild.pipeline.pace import Headway, Pace
from imgbuild.pipeline.watcher import Watcher
from imgbuild.plan.artefact import Artefact, argument_for
from imgbuild.plan.last_layer import place_in_fragment
from imgbuild.plan.plan import Plan
from imgbuild.references import mirrored_reference
from imgbuild.reports.build import CcacheCounts
from imgbuild.reports.images import LogFinding
from imgbuild.sources.secrets import as_exports, site_secrets

_NETWORK_ATTEMPTS = 2  # each step retries its own downloads too
# With the containerd image store, one of two builds that give an image the same name at once fails so.
_TAGGED_MEANWHILE = re.compile(r'image "[^"]+": already exists')
_HOST_FAULTS = ("disk", "network")


class UnfinishedShareError(FailedError):
    """A share has failed through no fault of its own sources. The last build will meet the cause, if it is real."""


@dataclass
class BuildRunner:
    plan: Plan
    site: Site
    engine: Engine
    context: Path
    logs: Path
    watcher: Watcher
    decisions: Decisions
    flags: str = ""  # of the command line, for the commands that an error suggests

    def log_path(self, artefact: Artefact) -> Path:
        return self.logs / f"{artefact.name}.log"

    def fetch(self, artefact: Artefact, builder: Builder) -> None:
        """Runs only the steps that download and patch. BuildKit's cache keeps them for the build."""
        assert artefact.fetch_target
        self._run(artefact, builder, replace(self._request(artefact, builder), target=artefact.fetch_target, tag=None))

    def build(self, artefact: Artefact, builder: Builder, *, without: Collection[str] = ()) -> CcacheCounts | None:
        """`without` names shares that the builder cannot have."""
        request, empty = self._request(artefact, builder), {argument_for(share): "scratch" for share in without}
        log = self._run(artefact, builder, replace(request, args={**request.args, **empty}))
        self._tell_of_kernels(artefact, log)
        if "ccache" not in log.reported:
            return None
        counts = CcacheCounts(**log.reported["ccache"])
        if self.site.max_jobs and log.reported.get("jobs", self.site.max_jobs) < self.site.max_jobs:
            jobs, reason = log.reported["jobs"], log.reported["reason"]
            self.watcher.note(f"{artefact.name}: used {jobs} of the {self.site.max_jobs} jobs asked for: {reason}")
        if not counts.hits + counts.misses:
            self.watcher.warn(
                f"{artefact.name} made no cacheable compiler call, so ccache cannot speed up its rebuilds"
            )
        if counts.remote_errors:
            self.watcher.warn(f"{artefact.name}: {counts.remote_errors} requests to the remote ccache failed")
        return counts

    def answers(self, builder: Builder) -> bool:
        """After a failed build, which has asked the local engine already."""
        try:
            return builder.is_local or self.engine.buildx.stopped or bool(self.engine.buildx.find_builder(builder.name))
        except HostError:
            return False

    def build_preview(self, stages: Artefact, builder: Builder, tag: str) -> None:
        self._run(stages, builder, replace(self._request_for_extra_stages(stages, builder), tag=tag))

    def build_shell(self, stages: Artefact, builder: Builder, tag: str) -> None:
        """It is large, and never leaves the engine, so it is not compressed."""
        self._run(stages, builder, replace(self._request_for_extra_stages(stages, builder), tag=tag, gzip_level=0))

    def can_build(self, stages: Artefact, builder: Builder) -> bool:
        """For a stage whose success or failure is itself the answer. It leaves no image and no log."""
        return self.engine.buildx.build(builder, self._request_for_extra_stages(stages, builder), lambda _: None)

    def _tell_of_kernels(self, artefact: Artefact, log: BuildLog) -> None:
        if "kernels" in log.reported:
            for names, doubt in ManifestKernels(**log.reported["kernels"]).kept.items():
                self.watcher.warn(f"{artefact.name}: {names} may be called after all, and were compiled: {doubt}")
        if "batches" in log.reported:
            outcome = ManifestBatches(**log.reported["batches"])
            if outcome.batches:
                self.watcher.note(f"{artefact.name}: compiled {outcome.sources} sources in {outcome.batches} batches")
            for family, reason in outcome.one_by_one.items():
                self.watcher.warn(
                    f"{artefact.name}: sources of {family} were compiled one by one, which is slower: {reason}"
                )

    def _request_for_extra_stages(self, stages: Artefact, builder: Builder) -> BuildRequest:
        dockerfile = self.logs / f"Dockerfile.{stages.target}"
        dockerfile.write_text(f"{self.plan.dockerfile()}\n{stages.stages}", encoding="utf-8")
        return replace(self._request(stages, builder), dockerfile=dockerfile, tag=None, labels={})

    @cached_property
    def _secrets(self) -> dict[str, str | Path]:
        return site_secrets(self.site)

    def _reference(self, artefact: Artefact, builder: Builder) -> str:
        if builder.is_local or not self.site.store:
            return local_reference(artefact.name, artefact.key)
        return remote_reference(self.site.store, artefact.name, artefact.key)

    def _request(self, artefact: Artefact, builder: Builder) -> BuildRequest:
        assert artefact.locked, "nothing is stored under a provisional key"
        needed = [self.plan.artefacts[name] for name in artefact.needs]
        args = {other.argument: self._reference(other, builder) for other in needed}
        if (base := self.plan.resolution.base) and not base.local:
            args["BASE"] = mirrored_reference(self.plan.base, self.site)
        return BuildRequest(
            context=self.context,
            target=artefact.target,
            tag=self._reference(artefact, builder),
            args=args | self.decisions.arguments,
            labels=labels_for(artefact.inputs, self.decisions.rebuilds[artefact.name]),
            secrets=self._secrets,
            network=self.site.network,
        )

    def _run(self, artefact: Artefact, builder: Builder, request: BuildRequest) -> BuildLog:
        jobs, may_batch = self.site.max_jobs, True
        for attempt in count(1):
            log_name = uuid.uuid4().hex
            settings = _compile_secret(self.site, builder, jobs=jobs, log=log_name, may_batch=may_batch)
            secrets = {**request.secrets, "compile": settings}
            on_line = partial(self.watcher.activity, artefact.name)
            with closing(BuildLog(self.log_path(artefact), self.site, on_line, self._forecasting(artefact))) as log:
                succeeded = self.engine.buildx.build(builder, replace(request, secrets=secrets), log.take)
                if log.clipped and "jobs" in log.reported:
                    self._recover_log(builder, request, log_name, log)
            if succeeded:
                return log
            if self.engine.buildx.stopped:
                raise FailedError("interrupted")
            if builder.is_local:
                self.engine.require_version()  # a lost engine is the cause to report
            findings = explain_file(log.path)
            kind = findings[0].kind if findings else None
            if "misfit" in log.reported and may_batch:
                may_batch = False
                self.watcher.warn(f"{artefact.name}: {log.reported['misfit']}; building it again without batches")
            elif kind == "memory" and log.reported.get("jobs", 1) > 1:
                jobs = log.reported["jobs"] // 2
                self.watcher.warn(f"{artefact.name}: a compiler was killed for memory; going on with {jobs} jobs")
            elif kind == "network" and attempt < _NETWORK_ATTEMPTS:
                self.watcher.warn(f"{artefact.name}: {findings[0].cause} Trying again.")
            elif not (attempt == 1 and _TAGGED_MEANWHILE.search(log.tail())):
                break
        fragment = self.plan.resolution.cell.last_layer
        place = log.failed_line and place_in_fragment(fragment, self.plan.dockerfile(), log.failed_line)
        error = _failure(artefact, log, findings, place or None)
        if "jobs" in log.reported:  # so it has got as far as the component's own build
            words = [self.plan.resolution.cell.arguments, self.flags, "--shell", artefact.name.partition(".share-")[0]]
            error.remedy += f"\nFor a shell in its build: imgbuild build {' '.join(filter(None, words))}"
        raise error

    def _forecasting(self, artefact: Artefact) -> Callable[[Headway], None]:
        last = last_build(self.plan.resolution.cell, artefact)
        pace = Pace(last.ccache_hits + last.ccache_misses if last else 0)
        return lambda headway: self.watcher.advance(artefact.name, pace.forecast(headway, time.monotonic()))

    def _recover_log(self, builder: Builder, failed: BuildRequest, log_name: str, log: BuildLog) -> None:
        with tempfile.TemporaryDirectory(dir=self.logs) as folder:
            args = {**failed.args, "LOG": log_name}
            request = BuildRequest(DOCKERFILES / "recover-log", "log", folder=Path(folder), args=args, network="none")
            if self.engine.buildx.build(builder, request, lambda _: None):
                log.append_whole(Path(folder, "log"))
            elif not self.engine.buildx.stopped:
                self.watcher.warn(f"BuildKit clipped {log.path}, and the whole output could not be fetched")


def _failure(artefact: Artefact, log: BuildLog, findings: list[LogFinding], instruction: str | None) -> ImgbuildError:
    """`instruction` is the place of the one that has failed, if it is the user's own."""
    tail = "\n".join(f"  | {line}" for line in log.tail().splitlines())
    advice = [f"Cause (line {finding.line}): {finding.cause} {finding.fix}" for finding in findings[:1]]
    kind: type[ImgbuildError] = FailedError
    if (cause := findings[0].kind if findings else None) in _HOST_FAULTS:
        kind = HostError
    elif artefact.kind == "share" and (cause == "memory" or not log.reported.get("compile_error")):
        kind = UnfinishedShareError
    headline = "this instruction failed" if instruction else "its build failed"
    return kind(
        f"{headline}\n{tail}", place=instruction or artefact.name, remedy="\n".join([*advice, f"Full log: {log.path}"])
    )


def _compile_secret(site: Site, builder: Builder, *, jobs: int | None, log: str, may_batch: bool) -> str:
    """For the step that runs a component's own code, which gets no credentials but the remote ccache's."""
    return as_exports(
        {
            "IMGBUILD_MAX_JOBS": jobs,
            "IMGBUILD_CORES": builder.cores,
            "IMGBUILD_MEMORY": builder.memory,
            "IMGBUILD_LOG": log,
            "IMGBUILD_NO_BATCHES": None if may_batch else "1",
            "CCACHE_REMOTE_STORAGE": site.remote_ccache,
            # Otherwise what this builder compiled earlier would never reach the remote.
            "CCACHE_RESHARE": "1" if site.remote_ccache else None,
        }
    )
