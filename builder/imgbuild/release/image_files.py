"""Writes an image as one file, for Apptainer or for enroot."""

import hashlib
import io
import json
import re
import shlex
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from imgbuild.engine.apptainer import shell_exports
from imgbuild.engine.images import ImageInfo
from imgbuild.engine.opened import ORIGIN_PATH, EngineImage
from imgbuild.engine.programs import find_program, run_program
from imgbuild.engine.squashfs import write_squashfs
from imgbuild.host.launch import ARCH_OVERRIDE

OnBytes = Callable[[int], None]

# As `apptainer sif add` numbers them: a partition, squashfs, the primary system, amd64.
_ROOT_PARTITION = ("--datatype", "4", "--partfs", "1", "--parttype", "2", "--partarch", "2", "--groupid", "1")
_EMPTY_TAR = bytes(1024)
# enroot fills in ${NAME} from the host, strips a pair of quotes, and reads a line at a time.
_CHANGED_BY_ENROOT = re.compile(r"""\$\{|\n|^["']""")


def require_tools(form: str) -> None:
    if form == "sif":
        find_program("apptainer")
    find_program("mksquashfs")


def write_sqsh(image: EngineImage, file: Path, on_progress: OnBytes) -> None:
    """With the three files that enroot's doc/image-format.md names."""
    info, variables = image.info, _variables(image)
    listed = {
        name: value for name, value in variables.items() if value is not None and not _CHANGED_BY_ENROOT.search(value)
    }
    # The start script runs in a login shell, and Debian's profile sets a PATH of its own.
    scripted = {name: value for name, value in variables.items() if name == "PATH" or name not in listed}
    start = [
        shell_exports(scripted),
        f"cd {shlex.quote(info.workdir or '/')} || exit",
        "if [ -s /etc/rc.local ]; then . /etc/rc.local; fi  # pyxis passes over the entry point with this file",
        f"[ $# -gt 0 ] || set -- {shlex.join(info.command or (() if info.entrypoint else ['/bin/sh']))}",
        f'exec {shlex.join(info.entrypoint)} "$@"',
    ]
    texts = {
        "/etc/environment": "".join(f"{name}={value}\n" for name, value in listed.items()),
        "/etc/rc": "\n".join([*start, ""]),
        "/etc/rc.local": "",
        "/etc/fstab": "",
    }
    _write_file_system(image, file, on_progress, texts)


def write_sif(image: EngineImage, file: Path, on_progress: OnBytes) -> None:
    """`apptainer build` would unpack the whole image. So it builds an empty one, whose start-up files are added."""
    scratch = file.parent
    _write_empty_image(image.info, archive := scratch / "empty.tar")
    run_program("apptainer", "build", "--disable-cache", "--sandbox", scratch / "empty", f"docker-archive:{archive}")
    start_up = scratch / "empty/.singularity.d"
    # Apptainer's own script garbles quotes. It takes an empty variable for one that the host must not set.
    variables = {name: value or "" for name, value in _variables(image).items()}
    (start_up / "env/10-docker2singularity.sh").write_text(f"#!/bin/sh\n{shell_exports(variables)}")
    _write_file_system(image, files := scratch / "root.sqsh", on_progress, {}, {"/.singularity.d": start_up})
    run_program("apptainer", "sif", "new", file)
    run_program("apptainer", "sif", "add", *_ROOT_PARTITION, file, files)


def _variables(image: EngineImage) -> dict[str, str | None]:
    """The image's own, and over them its launch settings. None unsets."""
    launch = image.manifest.launch_env if image.manifest else {}
    return {**image.info.variables, **{name: one for name, one in launch.items() if name != ARCH_OVERRIDE or not one}}


def _write_file_system(
    image: EngineImage, file: Path, on_progress: OnBytes, texts: Mapping[str, str], folders: Mapping[str, Path] = {}
) -> None:
    origin = json.dumps(asdict(replace(image.info, names=(image.name,))), indent=1)
    with tempfile.TemporaryDirectory(prefix="imgbuild-") as scratch:
        added = dict(folders)
        for number, (path, text) in enumerate({**texts, ORIGIN_PATH: origin}.items()):
            added[path] = Path(scratch, str(number))
            added[path].write_text(text, encoding="utf-8")
        with image.engine.containers.exported(image.info.id, added) as stream:
            write_squashfs(stream, file, on_progress)


def _write_empty_image(info: ImageInfo, file: Path) -> None:
    """As `docker save` would, with the image's labels and command."""
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Labels": info.labels, "Entrypoint": info.entrypoint, "Cmd": info.command},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(_EMPTY_TAR).hexdigest()}"]},
    }
    listing = [{"Config": "config.json", "RepoTags": ["empty:latest"], "Layers": ["layer.tar"]}]
    members = {"manifest.json": json.dumps(listing).encode(), "config.json": json.dumps(config).encode()}
    with tarfile.open(file, "w") as tar:
        for name, content in (members | {"layer.tar": _EMPTY_TAR}).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
