"""Writes an image's smoke tests as one file, which the image's own Python runs."""

import json
import shutil
import tempfile
import zipapp
from dataclasses import asdict
from importlib.metadata import distribution
from pathlib import Path

import packaging

import imgbuild
from imgbuild.audit import scan
from imgbuild.engine.opened import ORIGIN_PATH, OpenedImage
from imgbuild.errors import UsageError
from imgbuild.files import PROBES
from imgbuild.host.mounts import jit_folders
from imgbuild.manifest import LAST_LAYER_PATH, MANIFEST_PATH
from imgbuild.smoke.gpu_load import NULL_GPU, prepare_gpu_load
from imgbuild.smoke.portable import alone
from imgbuild.smoke.subject import find_python, subject_of
from imgbuild.smoke.suite_input import PROBE_FILES

_MARKS = (MANIFEST_PATH, LAST_LAYER_PATH, "/var/lib/dpkg/status")
# smoke/portable, and all that it imports of imgbuild.
PORTABLE = (
    *("__init__.py", "checks.py", "credentials.py", "errors.py", "files.py", "versions.py", "waivers.py"),
    *("host/__init__.py", "host/gpus.py", "host/job.py", "host/masks.py", "smoke/__init__.py", "smoke/portable/*.py"),
)


def write_tests(image: OpenedImage, file: Path, archs: tuple[str, ...] = ()) -> None:
    """`archs` are for an image without a manifest."""
    with tempfile.TemporaryDirectory(prefix="imgbuild-") as scratch, image.running() as container:
        root, manifest = Path(scratch, "archive"), image.manifest
        container.copy_in(PROBE_FILES)
        python = find_python(container)
        if container.execute([python, "-c", "import sys; sys.exit(sys.version_info < (3, 10))"]).exit_code:
            raise UsageError("has no Python 3.10 or later to run its tests with", place=image.name)
        export = alone.Export(
            image=image.name,
            image_id=image.info.id,
            marks={path: alone.mark_of(container.read_file(path)) for path in _MARKS},
            layers=list(image.info.layers),
            origin_path=ORIGIN_PATH,
            variables=image.info.variables,
            launch_env=manifest.launch_env if manifest else {},
            jit_folders=jit_folders(),
            workdir=image.info.workdir,
            has_user=bool(image.info.user),
            subject=subject_of(manifest, container, python, manifest.archs if manifest else archs),
        )
        _copy_programs(root)
        (root / alone.EXPORT_FILE).write_text(json.dumps(asdict(export)))
        prepare_gpu_load(container, python, Path(scratch))
        if library := container.read_file(NULL_GPU):
            (root / alone.WORK_FILES / Path(NULL_GPU).name).write_bytes(library)
        zipapp.create_archive(root, file, "/usr/bin/env python3", main=f"{alone.__name__}:main", compressed=True)


def _copy_programs(root: Path) -> None:
    """Without their times, which a zip file may be unable to hold."""
    ours, theirs = Path(imgbuild.__file__).parent, Path(packaging.__file__).parent
    for source, patterns, place in (
        (ours, PORTABLE, "imgbuild"),
        (theirs, ("*.py",), "packaging"),
        (PROBES, ("*.py", "*.c"), f"{alone.WORK_FILES}probes"),
        (Path(scan.__file__).parent, ("*.py",), f"{alone.WORK_FILES}scan"),
    ):
        for file in (file for pattern in patterns for file in source.glob(pattern)):
            (copy := root / place / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    for licence in (file for file in distribution("packaging").files or () if file.name.startswith("LICENSE")):
        (root / "packaging" / licence.name).write_bytes(licence.read_binary())
