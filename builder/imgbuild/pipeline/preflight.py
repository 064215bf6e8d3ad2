"""Finds all that the host lacks, before anything is downloaded or compiled."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from imgbuild.checks import Check
from imgbuild.engine import containers
from imgbuild.engine.buildx import require_buildx
from imgbuild.engine.client import find_image, require_engine
from imgbuild.errors import HostError
from imgbuild.host.doctor import AMPLE_DISK_GIB, GIB, LEAST_DISK_GIB
from imgbuild.lock.locker import Locker
from imgbuild.lock.reach import silent_hosts, unreachable
from imgbuild.lock.requests import ClosureWant, GitWant, IndexWant, UrlWant
from imgbuild.lock.uv import index_url
from imgbuild.network.site import Site
from imgbuild.plan.artefact import BASE_APT, PACKAGE_INDEX, Artefact
from imgbuild.plan.plan import Plan
from imgbuild.waivers import DISK_CHECK

_LEAST_GIB_TO_COMPILE = 0.5
_LIST_APT_REPOSITORIES = ("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")


def missing_tools() -> list[HostError]:
    return [error for requirement in (require_engine, require_buildx) if (error := _error_of(requirement))]


def missing_hosts(plan: Plan, artefacts: Iterable[Artefact], site: Site) -> list[HostError]:
    """The hosts that building these artefacts needs."""
    artefacts = list(artefacts)
    urls = {url for artefact in artefacts for url in artefact.downloads_from}
    has_base = False
    with suppress(HostError):
        has_base = bool(urls) and find_image(plan.base) is not None
    toolchain = plan.resolution.cell.toolchain
    if BASE_APT in urls and not has_base:
        urls |= set(toolchain.hosts)
    # A prebuilt base may list sources that are gone, and may need none of them. apt finds out before any compile.
    elif BASE_APT in urls and not toolchain.prebuilt:
        urls |= _apt_repositories(plan.base)
    if PACKAGE_INDEX in urls:
        urls.add(index_url(site))
    needs_base = not has_base and any(artefact.name == "toolchain" for artefact in artefacts)
    silent = silent_hosts(sorted(url for url in urls if "://" in url), [plan.base] if needs_base else [], site)
    return [unreachable(silent)] if silent else []


def missing_base(plan: Plan, artefacts: Iterable[Artefact]) -> list[HostError]:
    """A registry's image of the same name would be other bytes under the same key."""
    base = plan.resolution.base
    if base and base.local and any(artefact.name == "toolchain" for artefact in artefacts) and not find_image(base.pin):
        remedy = f"Load it into this engine, or run `imgbuild lock {plan.resolution.cell.arguments} --update base`."
        return [HostError(f"the locked base {base.pin} is in no registry, and not in this engine", remedy=remedy)]
    return []


def check_disk(plan: Plan, free_bytes: int | None, *, needs_toolchain: bool) -> Check:
    """How much a build takes is not known beforehand, so it fails only with less than any such build could do with."""
    if free_bytes is None:
        return Check(DISK_CHECK, "not-run", "the engine's disk cannot be measured")
    toolchain = plan.resolution.cell.toolchain
    installs_rocm = needs_toolchain and toolchain.rocm_torch
    downloads_rocm = installs_rocm and not (toolchain.prebuilt and find_image(plan.base))
    least = LEAST_DISK_GIB if downloads_rocm else _LEAST_GIB_TO_COMPILE
    ample = AMPLE_DISK_GIB if installs_rocm else LEAST_DISK_GIB
    free = free_bytes / GIB
    detail = f"the engine has {free:.1f} GiB of disk space free"
    if free < least:
        return Check(DISK_CHECK, "fail", f"{detail}, and this build needs more than {least} GiB")
    if free < ample:
        return Check(DISK_CHECK, "warn", f"{detail}, which may be too little; allow {ample} GiB")
    return Check(DISK_CHECK, "pass", detail)


def hosts_for_locking(locker: Locker) -> list[HostError]:
    """The hosts that resolving needs, besides the base's registry: the engine may have the base itself."""
    urls = set()
    for want in locker.pending():
        match want:
            case GitWant():
                urls.add(want.repository)
            case UrlWant():
                urls.add(want.url)
            case IndexWant():
                urls.add(want.index or index_url(locker.site))
            case ClosureWant():
                urls |= {index_url(locker.site), *want.indexes.values()}
    silent = silent_hosts(sorted(urls), [], locker.site)
    return [unreachable(silent)] if silent else []


def raise_together(errors: list[HostError]) -> None:
    if errors:
        *others, last = errors
        raise HostError("\n".join([*map(str, others), last.cause]), remedy=last.remedy)


def _error_of(requirement: Callable[[], object]) -> HostError | None:
    try:
        requirement()
    except HostError as error:
        return error
    return None


def _apt_repositories(image: str) -> set[str]:
    with containers.running(image, lifetime=60) as container:
        listing = containers.execute(container, _LIST_APT_REPOSITORIES).stdout
    return {url for url in listing.split() if url.startswith(("http://", "https://"))}
