"""What several probes need to know about the machine, or to tell its libraries."""

import importlib.util
import os
from pathlib import Path

MIB = 2**20

_OFFLINE = {
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "HF_HUB_OFFLINE": "1",
}


def stay_offline() -> None:
    """Keeps libraries imported later, and child processes, on loopback: the container has no other interface."""
    os.environ.update(_OFFLINE)


def tree_of(package: str) -> Path:
    """The source tree that holds a package, wherever the image keeps it."""
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise ModuleNotFoundError(f"{package} is not on the Python path")
    return Path(next(iter(spec.submodule_search_locations))).parents[package.count(".")]


def download_model(name: str, files: list[str] | None = None) -> Path:
    """`files` are patterns; by default it takes every file."""
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(name, allow_patterns=files))


def gpu_archs() -> list[str]:
    """The arch of each GPU that torch sees, without target features."""
    import torch

    devices = range(torch.cuda.device_count())
    return [torch.cuda.get_device_properties(device).gcnArchName.split(":")[0] for device in devices]


def gpu_names() -> list[str]:
    import torch

    return [torch.cuda.get_device_name(device) for device in range(torch.cuda.device_count())]


def used_gpu_mib() -> float:
    """Memory in use on the first GPU, by all processes. torch's own counters miss what the driver holds."""
    import torch

    free, total = torch.cuda.mem_get_info(0)
    return float(total - free) / MIB
