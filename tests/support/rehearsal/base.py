"""The real parts of a rehearsal: Debian's hipcc, and conda-forge's Python and ccache."""

import os
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from imgbuild.digests import digest
from imgbuild.engine.artefacts import local_reference
from support.cli import imgbuild
from support.packages import archive
from support.rehearsal.apt import Deb
from support.services import conda_forge, docker

# A rehearsal copies the whole file system, so all that the compilers do not need goes.
_DOCKERFILE = """
FROM {tools}
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
RUN dpkg-query --show --showformat='${{Package}}\\n' | grep -E 'torch|openblas|^python3.*-(dev|venv)$' \\
    | xargs apt-get purge --yes --auto-remove -qq >/dev/null \\
 && rm -rf /opt/* /usr/bin/ccache /usr/lib/ccache /usr/share/doc /usr/share/locale /usr/share/man /var/lib/apt/lists/*
"""


@cache
def starter_tools():
    with tempfile.TemporaryDirectory() as folder:
        run = imgbuild("build", "starter", "--only", "build-tools", "--json", cwd=folder)
    return local_reference("build-tools", run.named("artefacts")["build-tools"]["key"])


def base_image(more=""):
    """hipcc, g++ and git, with no `python` and no ccache. `more` is Dockerfile text that follows."""
    dockerfile = _DOCKERFILE.format(tools=starter_tools()) + more
    name = f"imgbuild-test/stand-in-base:{digest(dockerfile)[:12]}"
    if not docker("images", "--quiet", name):
        docker("buildx", "build", "--network=host", "--provenance=false", "--tag", name, "-", stdin=dockerfile)
    return name


@cache
def ccache_archive(version):
    """conda-forge's build of that version with its libraries, laid out to unpack as ccache's own release does."""
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "ccache")
        _install_from_conda_forge(prefix, f"ccache=={version}")
        linked = subprocess.run(["ldd", prefix / "bin/ccache"], capture_output=True, text=True, check=True).stdout
        libraries = re.findall(rf"{re.escape(str(prefix))}/bin/\.\./(lib/\S+)", linked)
        files = {path: (prefix / path).read_bytes() for path in ("bin/ccache", *libraries)}
    files["ccache"] = '#!/bin/sh\nexec "${0%/*}/bin/ccache" "$@"\n'
    return archive({f"ccache-{version}-linux-x86_64/{path}": content for path, content in files.items()})


def serve_ccache(upstream, version="4.12.3"):
    name = f"v{version}/ccache-{version}-linux-x86_64.tar.xz"
    upstream.file(f"https://github.com/ccache/ccache/releases/download/{name}", ccache_archive(version))


def python_debs(version, scratch):
    """A real Python, split as Ubuntu splits it: headers and ensurepip come apart."""
    name = f"python{version}"
    prefix = f"opt/{name}"
    whole = scratch / name / prefix
    _install_from_conda_forge(whole, f"python={version}", f"--relocate-prefix=/{prefix}")
    parts = {"dev": f"include/{name}", "venv": f"lib/{name}/ensurepip"}
    for part, path in parts.items():
        os.renames(whole / path, scratch / f"{name}-{part}" / prefix / path)
    for unused in ("conda-meta", "include", "man", "share", f"lib/{name}/site-packages"):
        shutil.rmtree(whole / unused, ignore_errors=True)
    return [
        Deb(name, links={f"usr/bin/{name}": f"/{prefix}/bin/{name}"}, tree=scratch / name),
        *(Deb(f"{name}-{part}", depends=name, tree=scratch / f"{name}-{part}") for part in parts),
    ]


def _install_from_conda_forge(prefix, package, *options):
    create = [
        conda_forge("micromamba") / "micromamba",
        "create",
        "--yes",
        "--quiet",
        "--override-channels",
        "--channel=conda-forge",
        "--no-pyc",
    ]
    subprocess.run([*create, "--prefix", prefix, *options, package], check=True)
