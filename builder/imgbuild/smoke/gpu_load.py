"""Sets a container up for the check gpu-load, which every image gets."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from imgbuild.audit import scan
from imgbuild.engine.container import Container
from imgbuild.files import PROBES
from imgbuild.manifest import Manifest, ManifestProbe
from imgbuild.smoke.suite_input import WORK_FOLDER

NULL_GPU = f"{WORK_FOLDER}/null_gpu.so"
_SECONDS = 1800  # the probe ends each of its own steps much sooner


def gpu_load_probe(manifest: Manifest | None, archs: Sequence[str]) -> ManifestProbe:
    args = ["--archs", *archs]
    if manifest:
        compiled = {name: part for name, part in manifest.components.items() if part.gpu_code or part.may_hold_gpu_code}
        args += ["--owners", *(part.tree or part.distribution or name for name, part in compiled.items())]
    return ManifestProbe(module="gpu_load", args=tuple(args), all_gpus=False, timeout=_SECONDS)


def prepare_gpu_load(container: Container, python: str, scratch: Path) -> None:
    """The null GPU is built by the image's compiler, or for an image that has none, by this host's."""
    container.copy_in({f"{WORK_FOLDER}/scan": Path(scan.__file__).parent})
    if container.execute([python, "-m", "probes.null_gpu", NULL_GPU], workdir=WORK_FOLDER).exit_code:
        built = scratch / "null_gpu.so"
        if not subprocess.run([sys.executable, PROBES / "null_gpu.py", built], capture_output=True).returncode:
            container.copy_in({NULL_GPU: built})
