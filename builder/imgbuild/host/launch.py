"""What a container needs in order to use this host's GPUs, apart from how any one runtime spells it."""

import re
import resource
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any

from imgbuild.credentials import is_secret, is_secret_name
from imgbuild.engine.container import ContainerOptions
from imgbuild.errors import HostError
from imgbuild.host.gpus import KFD, Gpu, find_gpus, mask_warnings, select_gpus, unavoidable_mask
from imgbuild.host.job import NETWORK_VARIABLES, RANK_VARIABLES, matching
from imgbuild.host.masks import HIP_MASK, MASKS
from imgbuild.host.mounts import Mount, jit_cache, rccl_mounts, standard_mounts

ARCH_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
INFINIBAND = "/dev/infiniband"

_NOTHING: Mapping[str, Any] = MappingProxyType({})
_UNLIMITED = resource.RLIM_INFINITY
# Pinned host buffers and RDMA count against memlock. The stack size is what the training frameworks ask for.
_DEVICE_ULIMITS = {"memlock": _UNLIMITED, "stack": 64 << 20}
_FORWARDED = (
    *("HF_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE"),
    *("WANDB_API_KEY", "WANDB_BASE_URL", "WANDB_ENTITY", "WANDB_PROJECT"),
)


@dataclass(frozen=True)
class Launch:
    image: str
    gpus: tuple[Gpu, ...]
    mask: str | None  # HIP_VISIBLE_DEVICES, where the devices alone cannot express the choice of GPUs
    devices: tuple[str, ...]
    groups: tuple[int, ...]
    shm_size: str
    ulimits: Mapping[str, int]
    security_options: tuple[str, ...]
    network: str | None  # None leaves the choice to the runtime
    mounts: tuple[Mount, ...]
    env: Mapping[str, str]
    hidden_env: Mapping[str, str] = field(repr=False)  # passed by name, so that no command line shows a value
    unset_env: tuple[str, ...]
    warnings: tuple[str, ...]

    def container_options(self) -> ContainerOptions:
        """For a container that imgbuild starts through the engine. It has a network only if the launch names one."""
        return ContainerOptions(
            network=self.network or "none",
            variables={**self.env, **self.hidden_env, **dict.fromkeys(self.unset_env)},
            volumes=[str(mount) for mount in self.mounts],
            devices=self.devices,
            groups=self.groups,
            shm_size=self.shm_size,
            ulimits=self.ulimits,
            security_options=self.security_options,
        )

    def create_caches(self) -> None:
        for mount in self.mounts:
            if mount.is_cache:
                mount.source.mkdir(parents=True, exist_ok=True)


def plan_launch(
    *,
    image: str,
    environ: Mapping[str, str],
    launch_env: Mapping[str, str | None] = _NOTHING,
    launch_secrets: Collection[str] = (),
    root: Path = Path("/"),
    gpus: str | None = None,
    most_gpus: int | None = None,
    isolated: bool = False,
    image_id: str | None = None,
    network: str | None = None,
    infiniband: bool = False,
    shm_size: str | None = None,
    volumes: Sequence[Mount] = (),
    user_env: Mapping[str, str] = _NOTHING,
    shares_host: bool = False,
    rootless: bool = False,
) -> Launch:
    """Reads the host and changes nothing.

    `gpus` is a choice such as "0,3", and `most_gpus` keeps only the first so many of those chosen.
    An `isolated` container gets no network, no mounts and no credentials.
    `shares_host` is for a runtime that shows a container all of the host's devices and variables.
    A `rootless` runtime cannot raise a limit, and does not know the host's groups.
    """
    found = find_gpus(root)
    selected = select_gpus(found, environ, gpus)[:most_gpus]
    mask = unavoidable_mask(selected, reachable=[gpu for gpu in found if shares_host or gpu in selected])
    devices = [KFD, *sorted(gpu.render_node for gpu in selected)] if selected else []
    devices += _infiniband_devices(root) if infiniband else []

    cache = jit_cache(image_id or image, (gpu.arch for gpu in selected))
    mounts = [] if isolated else [*standard_mounts(environ, jit_cache=cache), *rccl_mounts(environ, root), *volumes]
    passed_on = () if isolated else (*_FORWARDED, *launch_secrets)
    forwarded = {name: environ[name] for name in passed_on if environ.get(name)}

    variables: dict[str, str | None] = {name: value for mount in mounts for name, value in mount.env.items()}
    variables |= {name: value for name, value in launch_env.items() if name != ARCH_OVERRIDE or value is None}
    if shares_host:
        variables |= {name: None for name in (ARCH_OVERRIDE, "PYTHONHOME", "PYTHONPATH") if name in environ}
    if selected or shares_host:
        variables |= dict.fromkeys(MASKS) | {HIP_MASK: mask}
    if not isolated and environ.get("WANDB_MODE"):
        variables["WANDB_MODE"] = environ["WANDB_MODE"]
    elif not {**forwarded, **user_env}.get("WANDB_API_KEY"):
        variables["WANDB_MODE"] = "offline"
    of_job = {} if isolated else matching(environ, NETWORK_VARIABLES + RANK_VARIABLES)
    of_job |= {name: value for mount in mounts for name, value in mount.env.items() if name in of_job}  # made absolute
    variables |= {**of_job, **forwarded, **user_env}

    values = {name: value for name, value in variables.items() if value is not None}
    hidden = {name for name in values if name in forwarded or (name in {*of_job, *user_env} and is_secret_name(name))}
    hidden |= {name for name, value in launch_env.items() if name in values and value and is_secret(name, value)}
    unset = [
        f"{name} is not set on this host, so the container lacks it" for name in launch_secrets if name not in values
    ]
    return Launch(
        image=image,
        gpus=tuple(selected),
        mask=None if HIP_MASK in user_env else mask,
        devices=tuple(devices),
        groups=() if rootless else _device_groups(devices, root),
        shm_size=shm_size or _half_of_memory(root),
        ulimits=(_within_own_limits(_DEVICE_ULIMITS) if rootless else _DEVICE_ULIMITS) if devices else {},
        # The default profile forbids the NUMA calls with which ROCm places memory near a GPU.
        security_options=("seccomp=unconfined",) if selected else (),
        network="none" if isolated else network,
        mounts=tuple({mount.target: mount for mount in mounts}.values()),
        env={name: value for name, value in values.items() if name not in hidden},
        hidden_env={name: value for name, value in values.items() if name in hidden},
        unset_env=tuple(name for name in variables if name not in values),
        warnings=(
            *mask_warnings(found, environ, gpus),
            *_override_warnings(environ, launch_env),
            *unset,
            *_network_warnings(of_job, network, shares_host),
        ),
    )


def _within_own_limits(limits: Mapping[str, int]) -> dict[str, int]:
    own = {name: resource.getrlimit(getattr(resource, f"RLIMIT_{name.upper()}"))[1] for name in limits}
    return {name: min({limits[name], own[name]} - {_UNLIMITED}, default=_UNLIMITED) for name in limits}


def _network_warnings(of_job: Mapping[str, str], network: str | None, shares_host: bool) -> Iterable[str]:
    meeting = of_job.get("MASTER_ADDR") or of_job.get("PET_RDZV_ENDPOINT", "localhost")
    if not meeting.startswith(("localhost", "127.")) and (network or ("host" if shares_host else None)) != "host":
        yield f"the job's ranks meet at {meeting}, and cannot reach this container. Add --network host."


def _infiniband_devices(root: Path) -> list[str]:
    if not (root / INFINIBAND.lstrip("/")).is_dir():
        raise HostError(
            f"this host has no {INFINIBAND}",
            place="--infiniband",
            remedy="Load the ib_uverbs module, or drop the flag.",
        )
    return [INFINIBAND]


def _device_groups(devices: Sequence[str], root: Path) -> tuple[int, ...]:
    """The groups that may use the devices. They go by number, since an image's names may differ."""
    if not devices:
        return ()
    nodes = (root / device.lstrip("/") for device in devices)
    owners = {node.stat().st_gid for node in nodes if node.exists()}
    named = {int(gid) for gid in _find_in(root / "etc/group", r"^(?:video|render):[^:]*:(\d+):")}
    return tuple(sorted((owners | named) - {0}))


def _half_of_memory(root: Path) -> str:
    """What the host's own /dev/shm may grow to. It is a ceiling and reserves nothing."""
    kibibytes = _find_in(root / "proc/meminfo", r"^MemTotal:\s+(\d+)")
    return f"{max(1, int(kibibytes[0]) >> 21)}g" if kibibytes else "16g"


def _find_in(path: Path, pattern: str) -> list[str]:
    return re.findall(pattern, path.read_text(errors="replace"), re.MULTILINE) if path.is_file() else []


def _override_warnings(environ: Mapping[str, str], launch_env: Mapping[str, str | None]) -> Iterable[str]:
    for setter, variables in (("this host", environ), ("the image's launch environment", launch_env)):
        if variables.get(ARCH_OVERRIDE):
            yield (
                f"{setter} sets {ARCH_OVERRIDE}, which is not passed on: it runs one GPU's code on another. "
                "Build the image for this GPU's own arch."
            )
