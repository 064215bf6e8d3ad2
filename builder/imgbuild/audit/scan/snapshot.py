"""All that the audit knows of a tree of files, whether it came from a folder, a wheel or an image."""

from dataclasses import dataclass, field

from .binary import Contents

# How many bytes of one file's compressed bundles are decompressed to check their hashes. An image has thousands.
VERIFIED_IN_PATH = 256 << 20
VERIFIED_IN_IMAGE = 4 << 20


@dataclass
class Snapshot:
    entries: dict[str, tuple[int, int]] = field(default_factory=dict)  # mode and size of each file and folder
    links: dict[str, str] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)  # package records and version files
    binaries: dict[str, Contents] = field(default_factory=dict)
