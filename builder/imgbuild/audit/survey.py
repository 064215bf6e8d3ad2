"""Gathers the facts about an image: by its own Python where it has one, else from an export of its files."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from imgbuild.audit import scan, tree
from imgbuild.audit.base import Base, read_base
from imgbuild.audit.packages import Distribution, find_distributions, find_owners
from imgbuild.audit.scan.binary import Contents
from imgbuild.audit.scan.snapshot import VERIFIED_IN_IMAGE, Snapshot
from imgbuild.audit.scan.sources import add_tar
from imgbuild.engine.container import Completed, Container
from imgbuild.engine.opened import ImageFile, OpenedImage
from imgbuild.errors import HostError
from imgbuild.manifest import MANIFEST_PATH, Manifest, parse_manifest

_SCANNER_HOME = "/.imgbuild-audit"
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SCRIPT_SECONDS = 300
_CLOSED = "cannot be read: Permission denied"
_NAME = re.compile(r"[\w.-]+")
# A Python that was moved still names its first place in INCLUDEPY.
_DESCRIBE = """import json, sys, sysconfig
headers = [sysconfig.get_paths("posix_prefix")["include"], sysconfig.get_config_var("INCLUDEPY")]
print(json.dumps([sys.executable, "%d.%d.%d" % sys.version_info[:3], sys.path, headers]))"""


@dataclass(frozen=True)
class Python:
    """The first python3 on the image's PATH, in a container with no network."""

    container: Container
    executable: str
    version: str = ""
    path: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()  # the folders where they should be

    def run(self, script: str, environment: Mapping[str, str] | None = None) -> Completed:
        bounded = f"import signal; signal.alarm({_SCRIPT_SECONDS})\n{script}"
        command = [self.executable, "-B", "-c", bounded]
        return self.container.execute(command, variables=environment, workdir="/")


@dataclass(frozen=True)
class Survey:
    snapshot: Snapshot
    variables: Mapping[str, str]
    manifest: Manifest | None
    python: Python | None
    python_path: tuple[str, ...]
    owners: Mapping[str, str]
    distributions: Mapping[str, list[Distribution]]
    user: str = ""  # the image's own, unless that is root
    obstacle: str = ""  # why this host cannot run the image's Python, which may well work

    @property
    def why_no_python(self) -> str:
        return self.obstacle or "the image has no working Python"

    @cached_property
    def base(self) -> Base:
        return read_base(self.snapshot)

    @cached_property
    def built(self) -> frozenset[str]:
        """The distributions that imgbuild built."""
        parts = self.manifest.components.values() if self.manifest else ()
        return frozenset(
            canonicalize_name(part.distribution) for part in parts if part.distribution and (part.key or part.gpu_code)
        )

    def inherits(self, package: str) -> bool:
        """Whether the package is the prebuilt base's own."""
        return canonicalize_name(package) not in self.built and self.base.holds(self.installed(package))

    def is_unused_part_of_base(self, package: str) -> bool:
        """The stack uses what it or its toolchain pins, and what those of its components that it builds require."""
        parts = self.manifest.components.items() if self.manifest else ()
        used = {canonicalize_name(part.distribution or name) for name, part in parts}
        required = (text for name in self.built if (found := self.installed(name)) for text in found.requires)
        used |= {
            canonicalize_name(named[0]) for text in required if "extra" not in text and (named := _NAME.match(text))
        }
        return self.inherits(package) and canonicalize_name(package) not in used

    @property
    def path(self) -> list[str]:
        return [folder for folder in self.variables.get("PATH", _DEFAULT_PATH).split(":") if folder.startswith("/")]

    @property
    def installed_rocm(self) -> str | None:
        """None where ROCm is not laid out as AMD's packages are."""
        text = tree.read_text(self.snapshot, f"{self.variables.get('ROCM_PATH', '/opt/rocm')}/.info/version")
        return text.strip().partition("-")[0] if text else None

    def installed(self, name: str) -> Distribution | None:
        return next(iter(self.distributions.get(canonicalize_name(name), ())), None)

    def find_on_python_path(self, relative: str) -> str | None:
        places = (tree.resolve(self.snapshot, f"{folder}/{relative}") for folder in self.python_path)
        return next((place for place in places if place in self.snapshot.entries), None)


@contextmanager
def surveyed(image: OpenedImage) -> Iterator[Survey]:
    with ExitStack() as stack:
        python, obstacle = None, ""
        try:
            python = _find_python(stack.enter_context(image.running()))
        except HostError as error:
            # An engine's image may have no shell. If the engine is at fault instead, the export will fail too.
            obstacle = f"nothing was run in the image: {error.cause}" if isinstance(image, ImageFile) else ""
        snapshot = (python and _scan_inside(python)) or _scan_export(image)
        text = tree.read_text(snapshot, MANIFEST_PATH)
        manifest = None if text is None else parse_manifest(text, image=image.name)
        python_path = python.path if python else _site_folders(snapshot)
        distributions = find_distributions(snapshot, python_path)
        owners = find_owners(snapshot, manifest)
        yield Survey(
            snapshot,
            image.info.variables,
            manifest,
            python,
            python_path,
            owners,
            distributions,
            image.info.user.partition(":")[0],
            obstacle,
        )


def _find_python(container: Container) -> Python | None:
    described = Python(container, "python3").run(_DESCRIBE)
    if not (answer := described.answer):
        return None
    executable, version, path, headers = answer
    return Python(container, executable, version, tuple(filter(posixpath.isabs, path)), tuple(filter(None, headers)))


def _scan_inside(python: Python) -> Snapshot | None:
    """None if that Python is too old, or lacks a way to read zstd."""
    sources = Path(scan.__file__).parent.glob("*.py")
    python.container.copy_in({f"{_SCANNER_HOME}/scan/{source.name}": source for source in sources})
    scanned = python.container.execute([python.executable, "-ESB", "-m", "scan"], workdir=_SCANNER_HOME, whole=True)
    if scanned.exit_code:
        return None
    tables = json.loads(scanned.stdout)
    binaries = {path: Contents(**fields) for path, fields in tables.pop("binaries").items()}
    # Apptainer runs as the caller, to whom root's own files are closed.
    binaries = {path: found for path, found in binaries.items() if found.damage != _CLOSED}
    return Snapshot(**tables, binaries=binaries)


def _scan_export(image: OpenedImage) -> Snapshot:
    snapshot = Snapshot()
    with image.exported() as stream:
        add_tar(snapshot, stream, VERIFIED_IN_IMAGE)
    return snapshot


def _site_folders(snapshot: Snapshot) -> tuple[str, ...]:
    return tuple(sorted(path for path in snapshot.entries if path.endswith(("/site-packages", "/dist-packages"))))
