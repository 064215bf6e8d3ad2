"""The host's GPUs, read from sysfs so that it needs no ROCm, and the choice among them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from imgbuild.errors import HostError, UsageError
from imgbuild.host.masks import CUDA_MASK, HIP_MASK, ROCR_MASK, read_mask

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
        text = read_sysfs(node / "properties")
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
    vendors = (
        read_sysfs(device / "vendor") for device in devices if read_sysfs(device / "class").startswith(_PCI_GPU_CLASSES)
    )
    return [_PCI_VENDORS[vendor] for vendor in vendors if vendor in _PCI_VENDORS]


def select_gpus(found: Sequence[Gpu], environ: Mapping[str, str], choice: str | None = None) -> list[Gpu]:
    """The GPUs that the host's masks leave. `choice` is the value of --gpus, and takes the place of HIP's mask."""
    selected, _ = _apply_masks(found, environ, choice)
    return selected if choice is None else _apply_choice(selected, choice)


def mask_warnings(found: Sequence[Gpu], environ: Mapping[str, str], choice: str | None = None) -> list[str]:
    """A sentence for each mask of the host that is flawed or hides every GPU. It begins with the variable's name."""
    _, warnings = _apply_masks(found, environ, choice)
    return warnings


def usable_gpus(archs: Sequence[str], choice: str | None = None, root: Path = Path("/")) -> tuple[list[Gpu], str]:
    """The GPUs to test an image of these archs on, or why there are none."""
    found = find_gpus(root)
    gpus = select_gpus(found, os.environ, choice)
    wanted = f"needs a {' or '.join(archs)} GPU" if archs else "needs an AMD GPU"
    if others := sorted({gpu.arch for gpu in gpus} - set(archs or (gpu.arch for gpu in gpus))):
        return [], f"{wanted}, and this host has {', '.join(others)}"
    if not gpus and (warnings := mask_warnings(found, os.environ, choice)):
        return [], f"{wanted}, and {warnings[-1]}"
    return gpus, f"{wanted}, and this host has none"


def require_gpu(archs: Sequence[str], choice: str | None = None, root: Path = Path("/")) -> None:
    gpus, why_none = usable_gpus(archs, choice, root)
    if not gpus:
        raise HostError(f"--require-gpu: the image {why_none}", remedy="Run it on a GPU node, or choose with --gpus.")


def unavoidable_mask(selected: list[Gpu], *, reachable: list[Gpu]) -> str | None:
    """None if ROCm finds just the selected GPUs, in their order: it numbers from zero those that it can open.

    A mask is a last resort. Trainers narrow one variable for each worker, and Ray and vLLM stop if another differs.
    """
    if selected == reachable:
        return None
    return ",".join(str(reachable.index(gpu)) for gpu in selected) or "-1"


def _masks_in_force(environ: Mapping[str, str], choice: str | None) -> dict[str, str]:
    """In the order that ROCm applies them."""
    masks = {ROCR_MASK: environ[ROCR_MASK]} if ROCR_MASK in environ else {}
    inner = HIP_MASK if HIP_MASK in environ else CUDA_MASK
    # Slurm and job scripts often copy one variable to the other, meaning the same GPUs and not a second choice.
    if choice is None and inner in environ and environ[inner] != environ.get(ROCR_MASK):
        masks[inner] = environ[inner]
    return masks


def _apply_masks(found: Sequence[Gpu], environ: Mapping[str, str], choice: str | None) -> tuple[list[Gpu], list[str]]:
    """Each mask counts from zero among the GPUs that the one before it has left."""
    gpus, warnings = list(found), []
    for variable, mask in _masks_in_force(environ, choice).items():
        word = mask.strip().lower()
        # ROCm does not know `all`, but imgbuild takes it in AMD's own two variables, as it does in --gpus.
        if not gpus or (word == "all" and variable != CUDA_MASK):
            continue
        reading = read_mask(variable, mask, [gpu.uuid for gpu in gpus])
        left = [gpus[position] for position in reading.positions]
        if reading.flaws:
            effect = f"leaves {len(left)} of {len(gpus)} GPUs" if left else "hides every GPU"
            reason = "" if word in _NO_GPUS else f": {'; '.join(reading.flaws)}"
            warnings.append(f"{variable}='{mask}' {effect}{reason}")
        gpus = left
    return gpus, warnings


def _apply_choice(gpus: list[Gpu], choice: str) -> list[Gpu]:
    written = choice.strip().lower()
    if written == "all":
        return gpus
    if written in _NO_GPUS:
        return []
    return list(dict.fromkeys(_named_gpu(gpus, name.strip()) for name in written.split(",")))


def _named_gpu(gpus: Sequence[Gpu], name: str) -> Gpu:
    matches = [gpu for number, gpu in enumerate(gpus) if name and name in (str(number), gpu.uuid.lower())]
    if len(matches) == 1:
        return matches[0]
    numbers = ", ".join(map(str, range(len(gpus))))
    raise UsageError(
        f"{len(matches)} GPUs share the UUID '{name}'" if matches else f"there is no GPU '{name}'",
        place="--gpus",
        remedy=f"Choose from: {numbers}." if gpus else "No AMD GPU is visible here. See: imgbuild doctor",
    )


def _arch(target_version: int) -> str:
    """The kernel packs three decimal fields, the last two of which are hex digits in the name: 90010 is gfx90a."""
    if not target_version:
        return "unknown"
    return f"gfx{target_version // 10000}{target_version // 100 % 100:x}{target_version % 100:x}"


def read_sysfs(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
