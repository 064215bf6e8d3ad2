"""The few facts of a 64-bit little-endian ELF file that the audit needs."""

import struct
from typing import NamedTuple

from .span import DamagedError, Span

MAGIC = b"\x7fELF"
LITTLE_ENDIAN_64 = MAGIC + b"\x02\x01"
OTHER_LAYOUTS = (MAGIC + b"\x01\x01", MAGIC + b"\x01\x02", MAGIC + b"\x02\x02")

_HEADER = struct.Struct("<8xB7xHH12xQQI4xHHHH")
_SEGMENT = struct.Struct("<8xQ16xQ16x")
_SECTION = struct.Struct("<II16xQQI20x")
_DYNAMIC_ENTRY = struct.Struct("<qQ")
_EM_AMDGPU, _ET_DYN, _SHT_NOBITS, _DT_NEEDED, _SHN_XINDEX = 224, 3, 8, 1, 0xFFFF
_TABLE_LIMIT = 32 << 20
_NAME_LIMIT = 512

# The low byte of e_flags: LLVM's EF_AMDGPU_MACH_AMDGCN_* values.
# fmt: off
_MACHINES = {
    0x2A: "gfx803", 0x2C: "gfx900", 0x2D: "gfx902", 0x2E: "gfx904", 0x2F: "gfx906", 0x30: "gfx908", 0x31: "gfx909",
    0x32: "gfx90c", 0x33: "gfx1010", 0x34: "gfx1011", 0x35: "gfx1012", 0x36: "gfx1030", 0x37: "gfx1031",
    0x38: "gfx1032", 0x39: "gfx1033", 0x3D: "gfx1035", 0x3E: "gfx1034", 0x3F: "gfx90a", 0x40: "gfx940",
    0x41: "gfx1100", 0x42: "gfx1013", 0x43: "gfx1150", 0x44: "gfx1103", 0x45: "gfx1036", 0x46: "gfx1101",
    0x47: "gfx1102", 0x48: "gfx1200", 0x49: "gfx1250", 0x4A: "gfx1151", 0x4B: "gfx941", 0x4C: "gfx942",
    0x4E: "gfx1201", 0x4F: "gfx950", 0x51: "gfx9-generic", 0x52: "gfx10-1-generic", 0x53: "gfx10-3-generic",
    0x54: "gfx11-generic", 0x55: "gfx1152", 0x58: "gfx1153", 0x59: "gfx12-generic", 0x5A: "gfx1251",
    0x5B: "gfx12-5-generic", 0x5F: "gfx9-4-generic",
}
# fmt: on
UNKNOWN_MACHINE = "amdgcn-"
_FEATURE_SHIFTS = {"sramecc": 10, "xnack": 8}
_FEATURE_SIGNS = {2: "-", 3: "+"}
_CODE_OBJECT_V4 = 2


class _Section(NamedTuple):
    name: int
    kind: int
    offset: int
    size: int
    link: int


class Elf:
    """Reading the section table also finds a truncated file, because linkers write that table last."""

    def __init__(self, span: Span) -> None:
        self._span = span
        self._abi, kind, machine, segments_at, sections_at, self._flags, segments, entry_size, count, names_index = (
            span.unpack(_HEADER, 0, "the ELF header")
        )
        self.is_shared: bool = kind == _ET_DYN
        self.is_gpu_code: bool = machine == _EM_AMDGPU
        self._table = self._names = b""
        self._names_index = 0
        if not sections_at:
            table = span.read(segments_at, segments * _SEGMENT.size, "the segment table")
            for offset, size in _SEGMENT.iter_unpack(table):
                span.part(offset, size, "a segment")
            return
        if entry_size != _SECTION.size:
            raise DamagedError("the ELF header is corrupt")
        # Numbers too large for the header are kept in the first section's entry.
        first = _Section(*span.unpack(_SECTION, sections_at, "the section table"))
        self._table = self._whole(span.part(sections_at, (count or first.size) * _SECTION.size, "the section table"))
        self._names_index = first.link if names_index == _SHN_XINDEX else names_index

    @property
    def target(self) -> str:
        """A code object's arch and features, written as in a bundle: gfx90a:xnack-."""
        machine = self._flags & 0xFF
        target = _MACHINES.get(machine, f"{UNKNOWN_MACHINE}{machine:#x}")
        for feature, shift in _FEATURE_SHIFTS.items():
            if self._abi >= _CODE_OBJECT_V4 and (sign := _FEATURE_SIGNS.get(self._flags >> shift & 3)):
                target += f":{feature}{sign}"
        return target

    def sections(self, name: str) -> list[Span]:
        """The contents of the sections of that name which take room in the file."""
        wanted = name.encode() + b"\0"
        if wanted not in (names := self._section_names()):
            return []
        return [
            self._span.part(offset, size, f"section {name}")
            for name_at, kind, offset, size, _ in _SECTION.iter_unpack(self._table)
            if names.startswith(wanted, name_at) and kind != _SHT_NOBITS and size
        ]

    def needed(self) -> list[str]:
        """The libraries that it links."""
        return [
            strings.after(value).head(_NAME_LIMIT).partition(b"\0")[0].decode(errors="replace")
            for dynamic in self.sections(".dynamic")[:1]
            for strings in self.sections(".dynstr")[:1]
            for tag, value in _DYNAMIC_ENTRY.iter_unpack(self._whole(dynamic, unit=_DYNAMIC_ENTRY.size))
            if tag == _DT_NEEDED and value < strings.size
        ]

    def _section_names(self) -> bytes:
        if self._names_index and not self._names:
            if self._names_index * _SECTION.size >= len(self._table):
                raise DamagedError("the ELF header is corrupt")
            section = _Section(*_SECTION.unpack_from(self._table, self._names_index * _SECTION.size))
            self._names = self._whole(self._span.part(section.offset, section.size, "the table of section names"))
            if len(self._names) < 2 or self._names[0] or self._names[-1]:
                raise DamagedError("the table of section names is corrupt")
        return self._names

    @staticmethod
    def _whole(table: Span, unit: int = 1) -> bytes:
        if not 0 < table.size <= _TABLE_LIMIT or table.size % unit:
            raise DamagedError(f"an ELF table claims {table.size} bytes")
        return table.read(0, table.size, "an ELF table")
