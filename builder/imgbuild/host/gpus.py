"""The host's GPUs, read from sysfs so that it needs no ROCm, and the choice among them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from imgbuild.errors import UsageError

KFD = "/dev/kfd"

_TOPOLOGY = "sys/class/kfd/kfd/topology/nodes"
_PCI_VENDORS = {"0x1002": "AMD", "0x10de": "NVIDIA", "0x8086": "Intel"}
_PCI_GPU_CLASSES = ("0x03", "0x12")  # display controllers and processing accelerators
_NO_GPUS = ("", "none", "-1", "nodevfiles")


@dataclass(frozen=True)
class Gpu:
    index: int  # as ROCm numbers it when no mask is set
    arch: str
    render_node: str
    uuid: str = ""


def find_gpus(root: Path = Path("/")) -> list[Gpu]:
    """The AMD GPUs that this process may use, in ROCm's order."""
    gpus: list[Gpu] = []
    for node in sorted((root / _TOPOLOGY).glob("[0-9]*"), key=lambda node: int(node.name)):
        # The kernel refuses this read for a GPU outside our device cgroup, and ROCm gives that GPU no number.
        text = _read(node / "properties")
        properties = {name: int(value) for name, value in re.findall(r"^(\w+) (\d+)$", text, re.MULTILINE)}
        if properties.get("simd_count"):
            unique_id = properties.get("unique_id")
            gpus.append(
                Gpu(
                    index=len(gpus),
                    arch=_arch(properties.get("gfx_target_version", 0)),
                    render_node=f"/dev/dri/renderD{properties.get('drm_render_minor', 128)}",
                    uuid=f"GPU-{unique_id:016x}" if unique_id else "",
                )
            )
    return gpus


def gpu_vendors(root: Path = Path("/")) -> list[str]:
    """The maker of each GPU on the PCI bus, whether or not a driver has claimed it."""
    devices = sorted((root / "sys/bus/pci/devices").glob("*"))
    vendors = (_read(device / "vendor") for device in devices if _read(device / "class").startswith(_PCI_GPU_CLASSES))
    return [_PCI_VENDORS[vendor] for vendor in vendors if vendor in _PCI_VENDORS]


def select_gpus(found: Sequence[Gpu], environ: Mapping[str, str], choice: str | None = None) -> list[Gpu]:
    """Applies the masks as ROCm stacks them: the second one counts from zero among what the first has left."""
    selected = list(found)
    outer, inner = environ.get("ROCR_VISIBLE_DEVICES"), environ.get("HIP_VISIBLE_DEVICES")
    if found and outer is not None:
        selected = _apply_mask(selected, outer, place="ROCR_VISIBLE_DEVICES")
    if choice is not None:
        return _apply_mask(selected, choice, place="--gpus")
    # Job scripts often copy one variable to the other, meaning the same GPUs and not a second choice.
    if found and inner and inner != outer:
        return _apply_mask(selected, inner, place="HIP_VISIBLE_DEVICES")
    return selected


def _apply_mask(gpus: list[Gpu], mask: str, *, place: str) -> list[Gpu]:
    written = mask.strip().lower()
    if written == "all":
        return gpus
    if written in _NO_GPUS:
        return []
    by_name = {str(number): gpu for number, gpu in enumerate(gpus)} | {
        gpu.uuid.lower(): gpu for gpu in gpus if gpu.uuid
    }
    names = [name.strip() for name in written.split(",")]
    for name in names:
        if name not in by_name:
            numbers = ", ".join(map(str, range(len(gpus))))
            remedy = f"Choose from: {numbers}." if gpus else "No AMD GPU is visible here. See: imgbuild doctor"
            raise UsageError(f"there is no GPU '{name}'", place=place, remedy=remedy)
    return list(dict.fromkeys(by_name[name] for name in names))


def _arch(target_version: int) -> str:
    """The kernel packs three decimal fields, the last two of which are hex digits in the name: 90010 is gfx90a."""
    if not target_version:
        return "unknown"
    return f"gfx{target_version // 10000}{target_version // 100 % 100:x}{target_version % 100:x}"


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
