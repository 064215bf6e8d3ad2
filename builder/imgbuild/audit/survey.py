"""Gathers the facts about an image: by its own Python where it has one, else from an export of its files."""

import json
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from imgbuild.audit import scan, tree
from imgbuild.audit.base import Base, read_base
from imgbuild.audit.packages import Distribution, find_distributions, find_owners
from imgbuild.audit.scan.binary import Contents
from imgbuild.audit.scan.snapshot import VERIFIED_IN_IMAGE, Snapshot
from imgbuild.audit.scan.sources import add_tar
from imgbuild.engine.containers import Completed, copy_in, execute, running
from imgbuild.engine.export import exported
from imgbuild.errors import HostError
from imgbuild.manifest import MANIFEST_PATH, Manifest, parse_manifest

if TYPE_CHECKING:
    from docker.models.containers import Container
    from docker.models.images import Image

_SCANNER_HOME = "/.imgbuild-audit"
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SCRIPT_SECONDS = 300
_DESCRIBE = "import json, sys; print(json.dumps([sys.executable, '%d.%d.%d' % sys.version_info[:3], sys.path]))"


@dataclass(frozen=True)
class Python:
    """The first python3 on the image's PATH, in a container with no network."""

    container: "Container"
    executable: str
    version: str = ""
    path: tuple[str, ...] = ()

    def run(self, script: str, environment: Mapping[str, str] | None = None) -> Completed:
        bounded = f"import signal; signal.alarm({_SCRIPT_SECONDS})\n{script}"
        command = [self.executable, "-B", "-c", bounded]
        return execute(self.container, command, environment=dict(environment or {}), workdir="/")


@dataclass(frozen=True)
class Survey:
    snapshot: Snapshot
    variables: Mapping[str, str]
    manifest: Manifest | None
    python: Python | None
    python_path: tuple[str, ...]
    owners: Mapping[str, str]
    distributions: Mapping[str, list[Distribution]]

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
def surveyed(image: "Image", *, name: str) -> Iterator[Survey]:
    image_id = str(image.id)
    assignments = (assignment.partition("=") for assignment in (image.attrs.get("Config") or {}).get("Env") or ())
    variables = {variable: value for variable, _, value in assignments}
    with ExitStack() as stack:
        python = _start_python(stack, image_id)
        snapshot = (python and _scan_inside(python)) or _scan_export(image_id)
        text = tree.read_text(snapshot, MANIFEST_PATH)
        manifest = None if text is None else parse_manifest(text, image=name)
        python_path = python.path if python else _site_folders(snapshot)
        distributions = find_distributions(snapshot, python_path)
        yield Survey(snapshot, variables, manifest, python, python_path, find_owners(snapshot), distributions)


def _start_python(stack: ExitStack, image_id: str) -> Python | None:
    try:
        container = stack.enter_context(running(image_id, healthcheck={"test": ["NONE"]}))
    except HostError:  # It cannot even sleep. If the engine is at fault instead, the export says so.
        return None
    described = Python(container, "python3").run(_DESCRIBE)
    if described.exit_code or not described.stdout:
        return None
    executable, version, path = json.loads(described.stdout.splitlines()[-1])
    return Python(container, executable, version, tuple(filter(posixpath.isabs, path)))


def _scan_inside(python: Python) -> Snapshot | None:
    """None if that Python is too old, or lacks a way to read zstd."""
    sources = Path(scan.__file__).parent.glob("*.py")
    copy_in(python.container, {f"{_SCANNER_HOME}/scan/{source.name}": source for source in sources})
    scanned = execute(python.container, [python.executable, "-ESB", "-m", "scan"], workdir=_SCANNER_HOME)
    if scanned.exit_code:
        return None
    tables = json.loads(scanned.stdout)
    binaries = {path: Contents(**fields) for path, fields in tables.pop("binaries").items()}
    return Snapshot(**tables, binaries=binaries)


def _scan_export(image_id: str) -> Snapshot:
    snapshot = Snapshot()
    with exported(image_id) as stream:
        add_tar(snapshot, stream, VERIFIED_IN_IMAGE)
    return snapshot


def _site_folders(snapshot: Snapshot) -> tuple[str, ...]:
    return tuple(sorted(path for path in snapshot.entries if path.endswith(("/site-packages", "/dist-packages"))))
