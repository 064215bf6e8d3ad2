"""Compares the GPU code in two host objects, kernel by kernel."""

import struct
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SYMBOL_TABLE, NOTES = 2, 7
OBJECT, FUNCTION, GLOBAL = 1, 2, 1
AMDGPU_METADATA = 32
ENTRY_OFFSET = slice(16, 24)  # of a kernel's descriptor: how far off its code lies, which depends on its neighbours
ADD_LITERAL, ITS_FIXED_BITS = 0x8000FF00, 0xFF80FF00  # s_add_u32 REGISTER, REGISTER, the next word
NO_KERNEL = "it has no kernel to compare"


class Section(NamedTuple):
    name: bytes
    kind: int
    address: int
    link: int
    data: bytes


class Symbol(NamedTuple):
    name: str
    kind: int
    binding: int
    address: int
    data: bytes


def sections(elf: bytes) -> list[Section]:
    [table], [count, names] = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<HH", elf, 0x3C)
    # An object with very many sections keeps these two numbers in its first one.
    first = struct.unpack_from("<IIQQQQI", elf, table)
    headers = [struct.unpack_from("<IIQQQQI", elf, table + 64 * index) for index in range(count or first[5])]
    strings = headers[first[6] if names == 0xFFFF else names][4]
    return [
        Section(text_at(elf, strings + name), kind, address, link, elf[start : start + size])
        for name, kind, _, address, start, size, link in headers
    ]


def text_at(data: bytes, start: int) -> bytes:
    return data[start : data.index(0, start)]


def defined_symbols(parts: list[Section]) -> Iterator[Symbol]:
    for table in (part for part in parts if part.kind == SYMBOL_TABLE):
        for name, info, _, index, address, size in struct.iter_unpack("<IBBHQQ", table.data):
            if index:
                home = parts[index] if index < min(len(parts), 0xFF00) else None
                data = home.data[address - home.address :][:size] if home else b""
                yield Symbol(text_at(parts[table.link].data, name).decode(), info & 15, info >> 4, address, data)


def unpack(data: bytes, at: int = 0) -> tuple[object, int]:
    """One MessagePack value, and where it ends. Numbers stay as they are written, since they are only compared."""
    tag, at = data[at], at + 1
    width = {0xC4: 1, 0xC5: 2, 0xC6: 4, 0xD9: 1, 0xDA: 2, 0xDB: 4, 0xDC: 2, 0xDD: 4, 0xDE: 2, 0xDF: 4}.get(tag, 0)
    length = int.from_bytes(data[at : at + width], "big") if width else tag & (0x1F if tag >= 0xA0 else 0x0F)
    at += width
    is_map = 0x80 <= tag < 0x90 or tag in (0xDE, 0xDF)
    if is_map or 0x90 <= tag < 0xA0 or tag in (0xDC, 0xDD):
        items = []
        for _ in range(length * (2 if is_map else 1)):
            item, at = unpack(data, at)
            items.append(item)
        return dict(zip(items[::2], items[1::2], strict=True)) if is_map else items, at
    if width or 0xA0 <= tag < 0xC0:
        return data[at : at + length].decode(errors="replace"), at + length
    size = 1 << (tag & 3) if 0xCA <= tag <= 0xD3 else 0
    return data[at - 1 : at + size], at + size


def metadata_of_kernels(parts: list[Section]) -> Iterator[tuple[str, object]]:
    for notes in (part.data for part in parts if part.kind == NOTES):
        at = 0
        while at < len(notes):
            name_size, size, kind = struct.unpack_from("<III", notes, at)
            start = at + 12 + -(-name_size // 4) * 4
            if kind == AMDGPU_METADATA and isinstance(whole := unpack(notes, start)[0], dict):
                yield from ((kernel[".name"], kernel) for kernel in whole.get("amdhsa.kernels", ()))
            at = start + -(-size // 4) * 4


def wherever_it_lies(function: Symbol, constants: list[Symbol]) -> list[object]:
    """Its words. Code finds a constant by adding a distance to its own address, so that word becomes the constant."""
    words = [word for [word] in struct.iter_unpack("<I", function.data)]
    placed: list[object] = list(words)
    for at in (at for at in range(1, len(words)) if words[at - 1] & ITS_FIXED_BITS == ADD_LITERAL):
        target = (function.address + 4 * (at - 1) + words[at]) % 2**32
        for constant in (one for one in constants if 0 <= target - one.address < len(one.data)):
            placed[at] = constant.name, target - constant.address, constant.data
    return placed


def code_objects(host: list[Section], bundler: str) -> Iterator[tuple[str, bytes]]:
    """Each with its target. clang's own tool unpacks them, since the bundle may be compressed."""
    with tempfile.TemporaryDirectory() as folder:
        bundle, code = Path(folder, "bundle"), Path(folder, "code")
        bundle.write_bytes(b"".join(part.data for part in host if part.name == b".hip_fatbin"))
        if not bundle.stat().st_size:
            return
        command = [bundler, "--type=o", f"--input={bundle}"]
        for target in subprocess.run([*command, "--list"], capture_output=True, text=True, check=True).stdout.split():
            if "amdgcn" in target:
                subprocess.run([*command, "--unbundle", f"--targets={target}", f"--output={code}"], check=True)
                yield target.rpartition("--")[2], code.read_bytes()


def contents(path: Path, bundler: str) -> dict[tuple[str, str, str], object]:
    """All that another way of compiling must not change, by its kind, its arch and its name."""
    host = sections(path.read_bytes())
    found: dict[tuple[str, str, str], object] = {
        ("entry point", "the host", symbol.name): True
        for symbol in defined_symbols(host)
        if (symbol.kind, symbol.binding) == (FUNCTION, GLOBAL)
    }
    for arch, code in code_objects(host, bundler):
        parts = sections(code)
        found |= {("metadata", arch, name): metadata for name, metadata in metadata_of_kernels(parts)}
        symbols = list(defined_symbols(parts))
        constants = [symbol for symbol in symbols if symbol.kind == OBJECT and not symbol.name.endswith(".kd")]
        for symbol in symbols:
            name, data = symbol.name, symbol.data
            if symbol.kind == FUNCTION:
                found["machine code", arch, name] = wherever_it_lies(symbol, constants)
            elif name.endswith(".kd"):
                found["descriptor", arch, name.removesuffix(".kd")] = (
                    data[: ENTRY_OFFSET.start] + data[ENTRY_OFFSET.stop :]
                )
    return found


def has_any(found: dict[tuple[str, str, str], object]) -> bool:
    return any(kind == "metadata" for kind, _, _ in found)


def difference(alone: Path, together: Path, bundler: str) -> str | None:
    """Names the first kernel of the one object that the other lacks, or has in another form."""
    try:
        wanted, found = contents(alone, bundler), contents(together, bundler)
    except (OSError, ValueError, LookupError, struct.error, subprocess.CalledProcessError) as error:
        return f"its GPU code cannot be read: {error}"
    if not has_any(wanted):
        return NO_KERNEL
    differing = [key for key, content in wanted.items() if found.get(key) != content]
    if not differing:
        return None
    _, arch, name = differing[0]
    kinds = " and ".join(sorted(kind for kind, *place in differing if place == [arch, name]))
    return f"{name[:60]} differs on {arch} in its {kinds}"
