"""Writes the wheels that were built for an image, with what it takes to install them elsewhere."""

import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from jinja2 import FileSystemLoader
from packaging.utils import parse_wheel_filename

from imgbuild.digests import file_sha256
from imgbuild.engine.artefacts import local_reference, remote_reference
from imgbuild.engine.engine import Engine
from imgbuild.errors import HostError, UsageError
from imgbuild.files import DATA
from imgbuild.lock.slots import IMAGE_SLOT, Slot
from imgbuild.manifest import Manifest
from imgbuild.network.site import Site
from imgbuild.plan.packages import hashed_requirement
from imgbuild.registry.look_ups import look_up
from imgbuild.reports.releases import WheelsReport
from imgbuild.templates import sandbox


def export_wheels(engine: Engine, image: str, folder: Path, site: Site) -> WheelsReport:
    """The image holds only installed files, so the wheels come from its components' artefacts."""
    manifest = engine.containers.read_manifest(engine.images.require(image).id)
    if manifest is None:
        raise UsageError(f"`imgbuild build` did not make {image}", remedy="Name an image that it made.")
    keys = {name: part.key for name, part in manifest.components.items() if part.key and not part.tree}
    if not keys:
        raise UsageError(f"no wheel was built for {image}", remedy="`imgbuild show` lists its components' sources.")
    _require_artefacts(engine, keys, site, manifest)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".imgbuild-", dir=folder) as scratch:
        draft = Path(scratch)
        wheels = [wheel for name, key in keys.items() for wheel in _unpack(engine, local_reference(name, key), draft)]
        torch = manifest.components.get("torch")
        report = WheelsReport(
            folder=str(folder),
            wheels=sorted(wheel.name for wheel in wheels),
            left_out=sorted(name for name, part in manifest.components.items() if part.key and part.tree),
            rocm=manifest.rocm,
            torch=torch.version if torch else manifest.packages.get("torch"),
            python=manifest.python,
            archs=manifest.archs,
        )
        note = sandbox(FileSystemLoader(DATA)).get_template("wheels-note.txt.j2")
        for name, lines in {
            "requirements.txt": ["--find-links .", *sorted(map(_requirement, wheels))],
            "packages.txt": _locked_packages(manifest),
            "README.txt": [note.render(report=report, manifest=manifest)],
        }.items():
            (draft / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        _move_all(draft, folder)
    return report


def _require_artefacts(engine: Engine, keys: dict[str, str], site: Site, manifest: Manifest) -> None:
    absent = [name for name, key in keys.items() if not engine.images.find(local_reference(name, key))]
    store, ask = site.store, partial(look_up, engine.transfers, site)
    if lost := [name for name in absent if not (store and ask(remote_reference(store, name, keys[name])))]:
        lacks = "neither the store nor this engine has" if store else "this engine lacks"
        raise HostError(
            f"{lacks} the wheels of {', '.join(lost)}",
            remedy=f"Export where {manifest.stack} was built, name that build's --store, or build it here.",
        )
    for name in absent:
        engine.artefacts.pull(str(store), name, keys[name])


def _unpack(engine: Engine, artefact: str, folder: Path) -> Iterator[Path]:
    with engine.containers.exported(artefact) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        for member in tar:
            path = PurePosixPath(member.name)
            if path.parts[:-1] == ("wheels",) and path.suffix == ".whl" and (content := tar.extractfile(member)):
                with (folder / path.name).open("wb") as file:
                    shutil.copyfileobj(content, file)
                yield folder / path.name


def _requirement(wheel: Path) -> str:
    name, version, _, _ = parse_wheel_filename(wheel.name)
    return hashed_requirement(name, str(version), [file_sha256(wheel)])


def _locked_packages(manifest: Manifest) -> Iterator[str]:
    for slot, entry in manifest.lock.items():
        if Slot.parse(slot).for_archs() == IMAGE_SLOT:
            packages = {name: one for name, one in entry["packages"].items() if name not in entry.get("own_builds", {})}
            yield from (hashed_requirement(name, one["version"], one["sha256"]) for name, one in packages.items())


def _move_all(draft: Path, folder: Path) -> None:
    """Or none, if one would replace a file with other content."""
    files = {file: folder / file.name for file in sorted(draft.iterdir())}
    for file, place in files.items():
        if (place.exists() or place.is_symlink()) and not (place.is_file() and file_sha256(place) == file_sha256(file)):
            raise UsageError(f"already holds another {file.name}", place=str(folder), remedy="Choose another folder.")
    for file, place in files.items():
        file.replace(place)
