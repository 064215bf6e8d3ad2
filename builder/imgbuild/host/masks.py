"""How ROCm reads the variables that hide GPUs. Its two runtimes each read their own, by slightly different rules.

The rules are those of `amd_filter_device.cpp` in ROCr, and of `rocdevice.cpp` and `flags.cpp` in HIP's clr.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

ROCR_MASK = "ROCR_VISIBLE_DEVICES"
HIP_MASK = "HIP_VISIBLE_DEVICES"
CUDA_MASK = "CUDA_VISIBLE_DEVICES"  # HIP reads it in place of its own, if that is unset
MASKS = (ROCR_MASK, HIP_MASK, CUDA_MASK, "GPU_DEVICE_ORDINAL")  # the last is for OpenCL

_WHOLE_NUMBER = re.compile(r"\+?(?:0x(?P<hex>[\da-f]+)|(?P<octal>0[0-7]*)|(?P<decimal>[1-9]\d*))", re.ASCII)
_BASES = {"hex": 16, "octal": 8, "decimal": 10}


@dataclass(frozen=True)
class Reading:
    positions: tuple[int, ...]  # of the GPUs that stay visible, in the mask's order
    flaws: tuple[str, ...]  # what ROCm passes over in silence


def read_mask(variable: str, mask: str, uuids: Sequence[str]) -> Reading:
    """`uuids` has an entry for each GPU that the mask chooses from. A wrong entry ends the list, and is no error."""
    is_rocr = variable == ROCR_MASK
    if not is_rocr and (quoted := re.fullmatch(r' *"(.+)" *', mask)):
        mask = quoted[1]
    positions: list[int] = []
    flaws = []
    for entry in mask.removesuffix(",").split(","):
        position = _rocr_position(entry, uuids) if is_rocr else _hip_position(entry, uuids)
        if position is None or position >= len(uuids):
            flaws.append(f"there is no GPU '{entry}', so the list ends there")
            break
        if position not in positions:
            positions.append(position)
        elif is_rocr:
            flaws.append(f"GPU '{entry}' is named twice, so the list ends there")
            break
        else:
            flaws.append(f"GPU '{entry}' is named twice")
    if mask.endswith(",") and not flaws:
        flaws.append("it ends with a comma")
    return Reading(tuple(positions), tuple(flaws))


def _rocr_position(entry: str, uuids: Sequence[str]) -> int | None:
    """A number as C writes it, or a start of a UUID that only one GPU has. Case and spaces do not matter."""
    entry = entry.strip().lower()
    if (number := _WHOLE_NUMBER.fullmatch(entry)) and number.lastgroup:
        return int(number[number.lastgroup], _BASES[number.lastgroup])
    matches = [position for position, uuid in enumerate(uuids) if uuid.lower().startswith(entry)]
    return matches[0] if len(matches) == 1 and len(entry) > len("gpu-") else None


def _hip_position(entry: str, uuids: Sequence[str]) -> int | None:
    """A plain number, or a start of a UUID, which means the first GPU that has it. Case and spaces matter."""
    for position, uuid in enumerate(uuids):
        if entry == str(position) or (entry.startswith("GPU-") and uuid.startswith(entry)):
            return position
    return None
