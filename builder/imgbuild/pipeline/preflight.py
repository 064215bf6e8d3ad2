"""Finds all that the host lacks, before anything is downloaded or compiled."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from imgbuild.checks import Check
from imgbuild.engine.artefacts import local_reference
from imgbuild.engine.capacity import engine_capacity
from imgbuild.engine.engine import Engine
from imgbuild.errors import HostError
from imgbuild.host.doctor import AMPLE_DISK_GIB, GIB, LEAST_DISK_GIB
from imgbuild.pipeline.watcher import Watcher
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.plan import Plan
from imgbuild.sources.base import Access, DefaultHost
from imgbuild.sources.hosts import unreachable
from imgbuild.waivers import DISK_CHECK, with_waivers

_LEAST_GIB_TO_COMPILE = 0.5
_LIST_APT_REPOSITORIES = ("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")


def missing_tools(engine: Engine) -> list[HostError]:
    errors = []
    for require in (engine.require_version, engine.buildx.require_version):
        try:
            require()
        except HostError as error:
            errors.append(error)
    return errors


def missing_hosts(plan: Plan, artefacts: Collection[Artefact], access: Access) -> list[HostError]:
    """Asks each host that these artefacts download from whether it answers."""
    hosts = {host for artefact in artefacts for host in artefact.hosts}
    has_base = False
    with suppress(HostError):
        has_base = bool(hosts) and access.engine.images.find(plan.base) is not None
    toolchain = plan.resolution.cell.toolchain
    if DefaultHost.BASE_APT in hosts and not has_base:
        hosts |= set(toolchain.hosts)
    # A prebuilt base may list repositories that are gone, and may need none of them. apt finds out before any compile.
    elif DefaultHost.BASE_APT in hosts and not toolchain.prebuilt:
        hosts |= _apt_repositories(access.engine, plan.base)
    needs_base = not has_base and plan.toolchain in artefacts
    return unreachable(hosts, access, images=[plan.base] if needs_base else [])


def missing_base(plan: Plan, artefacts: Collection[Artefact], engine: Engine) -> list[HostError]:
    """For a base that was locked by its layers. BuildKit would pull a registry's image of that name instead."""
    base = plan.resolution.base
    if base and base.local and plan.toolchain in artefacts and not engine.images.find(base.pin):
        remedy = f"Load it into this engine, or run `imgbuild lock {plan.resolution.cell.arguments} --update base`."
        return [HostError(f"the locked base {base.pin} is in no registry, and not in this engine", remedy=remedy)]
    return []


@dataclass
class DiskGuard:
    plan: Plan
    engine: Engine
    waived: Collection[str]
    watcher: Watcher
    _has_warned: bool = False

    def require_room(self, *, needs_toolchain: bool) -> None:
        images = [local_reference(self.plan.toolchain.name, self.plan.toolchain.key), self.plan.base]
        free_bytes = engine_capacity(self.engine, images).free_bytes
        found = check_disk(self.plan, self.engine, free_bytes, needs_toolchain=needs_toolchain)
        [check] = with_waivers([found], self.waived)
        if check.status == "fail":
            remedy = "Free some: see `docker system df` and `imgbuild prune`."
            raise HostError(check.detail, remedy=f"{remedy} To build anyway: --waive {check.name}")
        if check.status == "warn" and not self._has_warned:
            self._has_warned = True
            self.watcher.warn(check.detail)


def check_disk(plan: Plan, engine: Engine, free_bytes: int | None, *, needs_toolchain: bool) -> Check:
    """How much a build takes is not known beforehand, so this fails only where no such build could fit."""
    if free_bytes is None:
        return Check(DISK_CHECK, "not-run", "the engine's disk cannot be measured")
    toolchain = plan.resolution.cell.toolchain
    installs_rocm = needs_toolchain and toolchain.rocm_torch
    downloads_rocm = installs_rocm and not (toolchain.prebuilt and engine.images.find(plan.base))
    least = LEAST_DISK_GIB if downloads_rocm else _LEAST_GIB_TO_COMPILE
    ample = AMPLE_DISK_GIB if installs_rocm else LEAST_DISK_GIB
    free = free_bytes / GIB
    detail = f"the engine has {free:.1f} GiB of disk space free"
    if free < least:
        return Check(DISK_CHECK, "fail", f"{detail}, and this build needs more than {least} GiB")
    if free < ample:
        return Check(DISK_CHECK, "warn", f"{detail}, which may be too little; allow {ample} GiB")
    return Check(DISK_CHECK, "pass", detail)


def _apt_repositories(engine: Engine, image: str) -> set[str]:
    with engine.containers.running(image, lifetime=60) as container:
        listing = container.execute(_LIST_APT_REPOSITORIES).stdout
    return {url for url in listing.split() if url.startswith(("http://", "https://"))}
