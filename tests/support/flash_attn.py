"""Flash Attention's published source, and the shipped recipe for it."""

import subprocess
import sys
import tarfile
from pathlib import Path

from imgbuild.documents.models import validate
from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.engine.engine import Engine
from imgbuild.files import DOCKERFILES
from imgbuild.matrix.component import Component
from imgbuild.network.site import Site
from imgbuild.sources.base import Access
from imgbuild.sources.index import IndexSource

VERSION = "2.8.3"
GENERATOR = Path("csrc/composable_kernel/example/ck_tile/01_fmha/generate.py")


def recipe(kernels="all"):
    return validate(Component, read_yaml(DOCKERFILES / "components/flash-attn.yaml") | {"kernels": kernels}, place="")


def download(folder):
    access = Access(Site(), Engine())
    source = IndexSource(package="flash-attn", specifier=f"=={VERSION}", python="3.12", sdist=True)
    access.session.download(source.find(access, place="")[0], folder / "sdist", place="")
    with tarfile.open(folder / "sdist") as sdist:
        sdist.extractall(folder, filter="data")
    return folder / f"flash_attn-{VERSION}"


def generate(source, folder):
    """As its setup.py does. Returns the sources by their names."""
    for direction in ("fwd", "fwd_appendkv", "fwd_splitkv", "bwd"):
        flags = ["-d", direction, "--output_dir", folder, "--receipt", "2", "--optdim", "32,64,128,256"]
        subprocess.run([sys.executable, source / GENERATOR, *flags], check=True)
    return {path.stem: path.read_text() for path in sorted(folder.glob("*.cpp"))}
