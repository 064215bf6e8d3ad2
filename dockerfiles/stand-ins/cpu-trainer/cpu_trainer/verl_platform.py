"""verl's ROCm platform with the CPU as its device. What it tells Ray, and how it narrows GPU masks, are unchanged."""

from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace

import torch
from torch.distributed.fsdp import _init_utils
from verl.plugin.platform.platform_manager import PlatformRegistry
from verl.plugin.platform.platform_rocm import PlatformROCm
from verl.utils import torch_functional

_MEMORY_BYTES = 16 << 30  # verl only logs it


def _nothing(*_: object, **__: object) -> int:
    return 0


class _CpuIndex(str):
    """verl passes the current device to `Tensor.to`, and also writes it after "cpu:"."""

    def __format__(self, spec: str) -> str:
        return "0"


class _CpuModule(SimpleNamespace):
    """What verl calls of `torch.cuda`. Counters of GPU memory, which `torch.cpu` lacks, read zero."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(torch.cpu, name, _nothing)


@PlatformRegistry.register(platform="cpu")
class PlatformCPU(PlatformROCm):
    device_name = "cpu"
    device_module = _CpuModule(
        get_device_name=lambda *_: "CPU",
        mem_get_info=lambda *_: (_MEMORY_BYTES, _MEMORY_BYTES),
        get_rng_state=torch.get_rng_state,
        set_rng_state=torch.set_rng_state,
    )
    set_device = synchronize = empty_cache = set_allocator_settings = manual_seed = manual_seed_all = _nothing

    def is_available(self) -> bool:
        return True

    def is_ipc_supported(self) -> bool:
        return False

    def current_device(self) -> str:
        return _CpuIndex("cpu")

    def get_device_uuid(self, device_id: object) -> str:
        return "cpu"

    def communication_backend_name(self) -> str:
        return "gloo"

    def nvtx_range(self, msg: str) -> AbstractContextManager[None]:
        return nullcontext()


_init_process_group = torch.distributed.init_process_group


def _init_on_gloo(backend: object = None, *args: object, **kwargs: object) -> None:
    """verl names one back end for the CPU and one for the device, and torch refuses the CPU twice."""
    _init_process_group("gloo", *args, **kwargs)


torch.distributed.init_process_group = _init_on_gloo
# FSDP copies weights from the first rank only between GPUs. There is one rank.
_init_utils._sync_module_params_and_buffers = _nothing
# verl takes flash-attn's cross entropy, a GPU kernel, if that imports, and otherwise torch's.
torch_functional.FLAH_ATTN_CROSS_ENTROPY_LOSS_AVAILABLE = False
