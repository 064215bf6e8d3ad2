"""Can this host build, and can it run a given image? Nothing here needs root or leaves a change behind."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from imgbuild.checks import Check
from imgbuild.engine.capacity import Capacity, engine_capacity
from imgbuild.engine.engine import Engine
from imgbuild.engine.foreground import inspect_image
from imgbuild.engine.opened import is_image_file, open_image
from imgbuild.errors import HostError
from imgbuild.host.build_cache import check_collection
from imgbuild.host.gpus import KFD, Gpu, find_gpus, gpu_vendors, mask_warnings, select_gpus
from imgbuild.host.launch import ARCH_OVERRIDE
from imgbuild.host.mounts import jit_caches
from imgbuild.host.rdma import Card, check_cards, check_providers, find_cards

GIB = 1 << 30
LEAST_DISK_GIB = 5
AMPLE_DISK_GIB = 100

_GIB_PER_JOB = 2
_LOCK_NAMES = ("lock_module_*", "lock", ".ninja_lock")
_LOCKS_SHOWN = 5
_NO_ENGINE = "needs an engine"


def examine_host(
    engine: Engine, environ: Mapping[str, str], *, image: str | None = None, root: Path = Path("/")
) -> list[Check]:
    checks = [_requirement("engine", engine.require_version), _requirement("buildx", engine.buildx.require_version)]
    if has_engine := checks[0].status == "pass":
        capacity = engine_capacity(engine, [image] if image and not is_image_file(image) else [])
        checks += [check_disk(capacity), check_memory(capacity)]
    else:
        checks += [Check(name, "not-run", _NO_ENGINE) for name in ("disk", "memory")]
    gpus, cards = find_gpus(root), find_cards(root)
    checks += [check_gpus(gpus, root), check_devices(gpus, root), check_variables(gpus, environ), check_jit_locks()]
    if has_engine and checks[1].status == "pass":
        checks.append(check_collection(engine.buildx.collection_rules(), capacity.free_bytes))
    else:
        checks.append(Check("ccache", "not-run", _NO_ENGINE))
    checks.append(check_cards(cards, root))
    if image is not None and (has_engine or is_image_file(image)):
        of_image = check_image(engine, image, select_gpus(gpus, environ) or gpus)
        checks += [_check_providers(engine, image, cards), of_image]
    elif image is not None:
        checks.append(Check("image", "not-run", _NO_ENGINE))
    return checks


def abilities(checks: Sequence[Check]) -> list[str]:
    """What this host can do, given the results of its checks."""
    status = {check.name: check.status for check in checks}
    has_engine = status["engine"] == "pass"
    can_build = has_engine and "fail" not in (status["buildx"], status["disk"], status["memory"])
    has_gpus = has_engine and status["devices"] in ("pass", "warn")
    possible = {
        "check, plan and render a stack, audit files and explain logs": True,
        "build images for any arch": can_build,
        "audit images and run the smoke tests that need no GPU": has_engine,
        "audit, run and smoke-test .sif files": bool(shutil.which("apptainer")),
        "run images and smoke tests on the GPUs": has_gpus,
    }
    return [ability for ability, is_possible in possible.items() if is_possible]


def check_disk(capacity: Capacity) -> Check:
    if capacity.free_bytes is None:
        return Check("disk", "not-run", f"{capacity.data_folder} cannot be seen from here, and no image can be run")
    free = capacity.free_bytes // GIB
    detail = f"{free} GiB free for images"
    if free < LEAST_DISK_GIB:
        return Check("disk", "fail", f"{detail}. Free some: `docker system df` shows what uses it.")
    if free < AMPLE_DISK_GIB:
        return Check("disk", "warn", f"{detail}; allow {AMPLE_DISK_GIB} GiB for a full ROCm stack")
    return Check("disk", "pass", detail)


def check_memory(capacity: Capacity) -> Check:
    memory = capacity.memory_bytes / GIB
    jobs = int(memory // _GIB_PER_JOB)
    detail = f"{memory:.1f} GiB for {capacity.cpus} CPUs"
    if not jobs:
        return Check("memory", "fail", f"{detail}; one compile job needs {_GIB_PER_JOB} GiB. Give the engine more.")
    if jobs < capacity.cpus:
        return Check("memory", "warn", f"{detail}; at {_GIB_PER_JOB} GiB a job, only {jobs} can compile at once")
    return Check("memory", "pass", detail)


def check_gpus(gpus: Sequence[Gpu], root: Path) -> Check:
    if gpus:
        return Check("gpu", "pass", _counted([f"AMD {gpu.arch}" for gpu in gpus]))
    vendors = gpu_vendors(root)
    if "AMD" in vendors:
        cause = "the amdgpu driver is not loaded, or this job was given none"
        return Check("gpu", "warn", f"{_counted(vendors)} on the PCI bus, but ROCm can use none: {cause}")
    found = f"{_counted(vendors)}, which ROCm cannot use" if vendors else "no GPU"
    return Check("gpu", "warn", f"{found}; a build needs none")


def check_devices(gpus: Sequence[Gpu], root: Path) -> Check:
    if not gpus:
        return Check("devices", "not-run", "needs an AMD GPU")
    nodes = {device: root / device.lstrip("/") for device in (KFD, *(gpu.render_node for gpu in gpus))}
    if missing := [device for device, node in nodes.items() if not node.exists()]:
        remedy = "If this is a container, start it with --device /dev/kfd --device /dev/dri."
        return Check("devices", "fail", f"the driver has GPUs, but {', '.join(missing)} cannot be found. {remedy}")
    if denied := {device: node for device, node in nodes.items() if not os.access(node, os.R_OK | os.W_OK)}:
        groups = ",".join(sorted({str(node.stat().st_gid) for node in denied.values()}))
        remedy = f"Docker still can; Apptainer and rootless Podman need you in group {groups} (usermod -aG)."
        return Check("devices", "warn", f"you may not open {', '.join(denied)}. {remedy}")
    return Check("devices", "pass", f"you may open {KFD} and each GPU's node in /dev/dri")


def check_variables(gpus: Sequence[Gpu], environ: Mapping[str, str]) -> Check:
    problems = mask_warnings(gpus, environ)
    if environ.get(ARCH_OVERRIDE):
        problems.append(f"{ARCH_OVERRIDE} is set, which runs one GPU's code on another; unset it")
    if problems:
        return Check("environment", "warn", "; ".join(problems))
    selected = select_gpus(gpus, environ)
    masked = f"masks leave {len(selected)} of {len(gpus)} GPUs" if selected != list(gpus) else "no GPU is masked"
    return Check("environment", "pass", f"{masked}, and no arch is overridden")


def check_jit_locks() -> Check:
    locks = sorted(str(path) for name in _LOCK_NAMES for path in jit_caches().rglob(name))
    if not locks:
        return Check("jit-locks", "pass", "no lock is held in the JIT caches")
    more = [f"and {len(locks) - _LOCKS_SHOWN} more"] if len(locks) > _LOCKS_SHOWN else []
    advice = "unless a job is compiling now, delete these, or the next one may wait for ever:"
    return Check("jit-locks", "warn", "\n".join([advice, *locks[:_LOCKS_SHOWN], *more]))


def check_image(engine: Engine, image: str, gpus: Sequence[Gpu]) -> Check:
    manifest = open_image(engine, image).manifest
    needed = sorted({gpu.arch for gpu in gpus})
    if not needed:
        built_for = f"it is built for {', '.join(manifest.archs)}; " if manifest else ""
        return Check("image", "not-run", f"{built_for}there is no AMD GPU here to compare it with")
    if manifest is None:
        return _audited(engine, image, needed)
    if missing := [arch for arch in needed if arch not in manifest.archs]:
        remedy = f"Rebuild it with --arch {','.join(needed)}."
        return Check(
            "image", "fail", f"it is built for {', '.join(manifest.archs)}, not {', '.join(missing)}. {remedy}"
        )
    return Check("image", "pass", f"it is built for {', '.join(needed)}")


def _check_providers(engine: Engine, image: str, cards: Sequence[Card]) -> Check:
    if not cards:
        return Check("rdma-provider", "not-run", "there is no RDMA card here to compare it with")
    try:
        return check_providers(inspect_image(engine, "apptainer" if is_image_file(image) else "docker", image), cards)
    except HostError as error:
        return Check("rdma-provider", "not-run", error.cause)


def _audited(engine: Engine, image: str, archs: Sequence[str]) -> Check:
    """Without a manifest, only the binaries can tell."""
    from imgbuild.audit.image import audit_image

    coverage = next(check for check in audit_image(engine, image, archs).checks if check.name == "gpu-code")
    return Check("image", coverage.status, coverage.detail)


def _requirement(name: str, require: Callable[[], str]) -> Check:
    try:
        return Check(name, "pass", f"version {require()}")
    except HostError as error:
        return Check(name, "fail", str(error))


def _counted(names: Sequence[str]) -> str:
    return ", ".join(f"{count} x {name}" for name, count in Counter(names).items())
