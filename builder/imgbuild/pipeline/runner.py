"""Builds one artefact on one builder, and tries again where that can help."""

import tempfile
import uuid
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path

from imgbuild.engine import store
from imgbuild.engine.buildx import Builder, Buildx, Request
from imgbuild.engine.client import require_engine
from imgbuild.errors import FailedError, HostError, ImgbuildError
from imgbuild.explain.logs import Finding, explain_file
from imgbuild.files import DOCKERFILES
from imgbuild.network.site import Site
from imgbuild.pipeline.log import BuildLog
from imgbuild.pipeline.secrets import compile_secret, site_secrets
from imgbuild.pipeline.watcher import Watcher
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.plan import Plan
from imgbuild.references import mirrored_reference

_NETWORK_ATTEMPTS = 2  # each step retries its own downloads too
_HOST_FAULTS = ("disk", "network")


@dataclass(frozen=True)
class CcacheCounts:
    hits: int
    misses: int
    remote_errors: int


@dataclass
class Maker:
    plan: Plan
    site: Site
    context: Path
    logs: Path
    watcher: Watcher
    buildx: Buildx
    rebuild: Collection[str] = ()

    def log_path(self, artefact: Artefact) -> Path:
        return self.logs / f"{artefact.name}.log"

    def prepare(self, artefact: Artefact, builder: Builder) -> None:
        """Does an artefact's downloading, which can go on while another compiles."""
        target = "packages" if artefact is self.plan.image else f"prepare-{artefact.name}"
        self._run(artefact, builder, replace(self._request(artefact, builder), target=target, tag=None))

    def build(self, artefact: Artefact, builder: Builder) -> CcacheCounts | None:
        log = self._run(artefact, builder, self._request(artefact, builder))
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

    def build_preview(self, stages: Artefact, builder: Builder, tag: str) -> None:
        self._run(stages, builder, replace(self._request_after_plan(stages, builder), tag=tag))

    def can_build(self, stages: Artefact, builder: Builder) -> bool:
        """For a stage that is a question. It leaves no image and no log."""
        return self.buildx.build(builder, self._request_after_plan(stages, builder), lambda _: None)

    def _request_after_plan(self, stages: Artefact, builder: Builder) -> Request:
        dockerfile = self.logs / f"Dockerfile.{stages.target}"
        dockerfile.write_text(f"{self.plan.dockerfile()}\n{stages.stages}", encoding="utf-8")
        return replace(self._request(stages, builder), dockerfile=dockerfile, tag=None, labels={})

    @cached_property
    def _secrets(self) -> dict[str, str | Path]:
        return site_secrets(self.site)

    def _reference(self, artefact: Artefact, builder: Builder) -> str:
        if builder.is_local or not self.site.store:
            return store.local_reference(artefact.name, artefact.key)
        return store.remote_reference(self.site.store, artefact.name, artefact.key)

    def _request(self, artefact: Artefact, builder: Builder) -> Request:
        assert artefact.locked, "nothing is stored under a provisional key"
        needed = [self.plan.artefacts[name] for name in artefact.needs]
        args = {other.argument: self._reference(other, builder) for other in needed}
        if (base := self.plan.resolution.base) and not base.local:
            args["BASE"] = mirrored_reference(self.plan.base, self.site)
        if artefact.name in self.rebuild:
            args["REBUILD"] = uuid.uuid4().hex  # --no-cache would empty ccache's mount
        return Request(
            context=self.context,
            target=artefact.target,
            tag=self._reference(artefact, builder),
            args=args,
            labels=store.labels(artefact.inputs),
            secrets=self._secrets,
            network=self.site.network,
        )

    def _run(self, artefact: Artefact, builder: Builder, request: Request) -> BuildLog:
        jobs = self.site.max_jobs
        for attempt in count(1):
            log_name = uuid.uuid4().hex
            secrets = {**request.secrets, "compile": compile_secret(self.site, builder, jobs=jobs, log=log_name)}
            on_line = partial(self.watcher.activity, artefact.name)
            with closing(BuildLog(self.log_path(artefact), self.site, on_line)) as log:
                succeeded = self.buildx.build(builder, replace(request, secrets=secrets), log.take)
                if log.clipped and "jobs" in log.reported:
                    self._recover_log(builder, request, log_name, log)
            if succeeded:
                return log
            if self.buildx.stopped:
                raise FailedError("interrupted")
            if builder.is_local:
                require_engine()
            findings = explain_file(log.path)
            kind = findings[0].kind if findings else None
            if kind == "memory" and log.reported.get("jobs", 1) > 1:
                jobs = log.reported["jobs"] // 2
                self.watcher.warn(f"{artefact.name}: a compiler was killed for memory; going on with {jobs} jobs")
            elif kind == "network" and attempt < _NETWORK_ATTEMPTS:
                self.watcher.warn(f"{artefact.name}: {findings[0].cause} Trying again.")
            else:
                break
        raise _failure(artefact, log, findings)

    def _recover_log(self, builder: Builder, failed: Request, log_name: str, log: BuildLog) -> None:
        with tempfile.TemporaryDirectory(dir=self.logs) as folder:
            args = {**failed.args, "LOG": log_name}
            request = Request(DOCKERFILES / "recover-log", "log", folder=Path(folder), args=args, network="none")
            if self.buildx.build(builder, request, lambda _: None):
                log.append_whole(Path(folder, "log"))
            elif not self.buildx.stopped:
                self.watcher.warn(f"BuildKit clipped {log.path}, and the whole output could not be fetched")


def _failure(artefact: Artefact, log: BuildLog, findings: list[Finding]) -> ImgbuildError:
    tail = "\n".join(f"  | {line}" for line in log.tail().splitlines())
    advice = [f"Cause (line {finding.line}): {finding.cause} {finding.fix}" for finding in findings[:1]]
    kind = HostError if findings and findings[0].kind in _HOST_FAULTS else FailedError
    return kind(f"its build failed\n{tail}", place=artefact.name, remedy="\n".join([*advice, f"Full log: {log.path}"]))
