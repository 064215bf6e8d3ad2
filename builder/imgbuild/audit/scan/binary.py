"""What one file holds: GPU code, links to other libraries, or damage."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from . import elf
from .bundle import COMPRESSED, PLAIN, Bundle, BundleReader
from .span import DamagedError, Span

HEAD_SIZE = 64
ARCH_IN_NAME = re.compile(r"gfx[0-9]{1,2}[0-9a-fxX]{2}|gfx[0-9-]+generic")
HIP_RUNTIME = re.compile(r"libamdhip64[\w-]*\.so[\w.-]*$")

_ARCHIVE = b"!<arch>\n"
_ARCHIVE_MEMBER_HEADER = 60
_MAGICS = (elf.MAGIC, PLAIN, COMPRESSED, _ARCHIVE)
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_BINARY_NAME = re.compile(r"(\.so(\.\d+)*|\.hsaco|gfx.*\.co)$")
# The end of a C string, or the start of its target features.
_ARCH_STRING = re.compile(rb"(gfx[0-9]{1,2}[0-9a-f]{2})[\0:]")
_LONGEST_ARCH = 8
# Kernel packs of TheRock and AOTriton. They are not opened: their path names the arch.
_PACKS = (".kpack", ".aks2")


@dataclass
class Contents:
    targets: dict[str, int] = field(default_factory=dict)  # the bytes that each takes
    groups: list[list[str]] = field(default_factory=list)  # each distinct list of targets that a bundle has
    loose: bool = False  # GPU code alone, with no host code around it
    split: bool = False  # its GPU code was moved out, into kernel packs
    needed: list[str] | None = None  # the libraries that it links, if it is a shared library
    unverified: int = 0  # compressed bundles of which only the header was read
    known_archs: list[str] = field(default_factory=list)  # the GPUs that it can drive, if it is the HIP runtime
    damage: str = ""

    def add(self, bundle: Bundle) -> None:
        for target, size in bundle.targets.items():
            self.targets[target] = self.targets.get(target, 0) + size
        if bundle.targets and sorted(bundle.targets) not in self.groups:
            self.groups.append(sorted(bundle.targets))
        self.unverified += not bundle.verified


def is_binary(head: bytes) -> bool:
    return head.startswith(_MAGICS)


def read_binary(span: Span, budget: int, name: str = "") -> Contents:
    """Never raises for a bad file: what was read before the damage is kept beside it."""
    contents = Contents()
    try:
        for member in _members(span) if span.head(len(_ARCHIVE)) == _ARCHIVE else [span]:
            _read_into(contents, member, BundleReader(budget * member.size // max(span.size, 1)))
        if HIP_RUNTIME.match(name) and contents.needed is not None:
            contents.known_archs = _archs_named(elf.Elf(span).sections(".rodata"))
    except DamagedError as error:
        contents.damage = str(error)
    return contents


def read_by_name(path: str, head: bytes, size: int) -> Contents | None:
    """Judges by its name a file that starts with no known magic number."""
    if path.endswith(_PACKS) and (archs := ARCH_IN_NAME.findall(path)):
        return Contents({archs[-1].lower(): size}, [[archs[-1].lower()]], loose=True)
    # Text under a library's name is a linker script.
    is_text = bool(head) and head.isascii() and b"\0" not in head
    if _BINARY_NAME.search(path) and not is_text and not head.startswith(_MACH_O):
        return Contents(damage="it starts like no library or code object" if head else "it is empty")
    return None


def _read_into(contents: Contents, span: Span, reader: BundleReader) -> None:
    head = span.head(HEAD_SIZE)
    sections = []
    if head.startswith((PLAIN, COMPRESSED)):
        contents.loose, sections = True, [span]
    elif head.startswith(elf.LITTLE_ENDIAN_64):
        file = elf.Elf(span)
        if file.is_gpu_code:
            contents.loose = True
            contents.add(Bundle({file.target: span.size}, span.size))
            return
        contents.needed = file.needed() if file.is_shared else None
        contents.split = bool(file.sections(".rocm_kpack_ref"))
        sections = [] if contents.split else file.sections(".hip_fatbin")
    elif head.startswith(elf.MAGIC) and not head.startswith(elf.OTHER_LAYOUTS):
        raise DamagedError("the ELF header is corrupt")
    for section in sections:
        for bundle in reader.read(section):
            contents.add(bundle)


def _archs_named(sections: list[Span]) -> list[str]:
    found: set[bytes] = set()
    for section in sections:
        tail = b""
        for chunk in section.chunks():
            found.update(_ARCH_STRING.findall(tail + chunk))
            tail = chunk[-_LONGEST_ARCH:]
    return sorted(arch.decode() for arch in found)


def _members(archive: Span) -> Iterator[Span]:
    """The object files of a static library."""
    position = len(_ARCHIVE)
    while position < archive.size:
        size = archive.read(position, _ARCHIVE_MEMBER_HEADER, "an archive member's header")[48:58].strip()
        if not size.isdigit():
            raise DamagedError("an archive member's header is corrupt")
        member = archive.part(position + _ARCHIVE_MEMBER_HEADER, int(size), "an archive member")
        yield member
        position += _ARCHIVE_MEMBER_HEADER + member.size + member.size % 2
