"""Stand-ins for what hipcc writes, for tests that run without it. The engine tests use the real thing."""

import hashlib
import struct
import zlib

import zstandard

MACHINES = {"gfx906": 0x2F, "gfx90a": 0x3F, "gfx942": 0x4C, "gfx950": 0x4F, "gfx1151": 0x4A, "gfx9-4-generic": 0x5F}
_FEATURES = {"xnack-": 0x200, "xnack+": 0x300, "sramecc-": 0x800, "sramecc+": 0xC00}


def elf(sections, machine=62, flags=0):
    sections = {**sections, ".shstrtab": b""}
    names = sections[".shstrtab"] = b"\0" + b"".join(name.encode() + b"\0" for name in sections)
    body, table = b"", bytes(64)
    for name, data in sections.items():
        table += struct.pack("<II16xQQ24x", names.index(name.encode() + b"\0"), 1, 64 + len(body), len(data))
        body += data
    identity = b"\x7fELF\x02\x01\x01\x40\x03"
    layout = (64 + len(body), flags, 64, 56, 0, 64, len(sections) + 1, len(sections))
    return struct.pack("<16sHH20xQI6H", identity, 3, machine, *layout) + body + table


def code_object(target, code=b"code"):
    arch, *features = target.split(":")
    return elf({".text": code}, 224, MACHINES[arch] + sum(_FEATURES[feature] for feature in features))


def bundle(*targets, code=b"code"):
    entries = {b"host-x86_64-unknown-linux-gnu-": b""}
    entries |= {f"hipv4-amdgcn-amd-amdhsa--{target}".encode(): code_object(target, code) for target in targets}
    header, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries)), b""
    start = len(header) + sum(24 + len(name) for name in entries)
    for name, data in entries.items():
        header += struct.pack("<QQQ", start + len(body), len(data), len(name)) + name
        body += data
    return header + body


def compressed(plain, version=3, method=1, claimed_size=None):
    data = zstandard.compress(plain) if method else zlib.compress(plain)
    size, digest = claimed_size or len(plain), hashlib.md5(plain).digest()[:8]
    if version == 1:
        sizes = struct.pack("<I", size)
    else:
        sizes = struct.pack("<II", len(data) + 24, size) if version == 2 else struct.pack("<QQ", len(data) + 32, size)
    return b"CCOB" + struct.pack("<HH", version, method) + sizes + digest + data


def library(*bundles, padding=100):
    return elf({".rodata": b"built for gfx1201", ".hip_fatbin": b"".join(data + bytes(padding) for data in bundles)})


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def distribution(site, name, version, files=None, requires=()):
    """The files of an installed Python distribution."""
    info, files = f"{site}/{name.replace('-', '_')}-{version}.dist-info", files or {}
    headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {wanted}" for wanted in requires)]
    records = {f"{info}/METADATA": "\n".join(headers), f"{info}/RECORD": "".join(f"{path},,\n" for path in files)}
    return records | {f"{site}/{path}": content for path, content in files.items()}
