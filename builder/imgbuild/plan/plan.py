"""All the artefacts of one cell, and the build context that makes them."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from imgbuild.errors import UsageError
from imgbuild.files import DOCKERFILES
from imgbuild.lock.resolution import Resolution
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.components import component_artefact
from imgbuild.plan.image import image_artefact
from imgbuild.plan.rendering import render
from imgbuild.plan.toolchains import build_tools_artefact, runtime_artefact, toolchain_artefact
from imgbuild.references import with_digest
from imgbuild.sources.folder import FolderSource, is_executable

_SIGNATURE = "rendered by imgbuild"
_OWN_FOLDERS = ("steps", "build-tools", "components", "image")


@dataclass(frozen=True)
class Plan:
    resolution: Resolution
    artefacts: dict[str, Artefact]  # each after those that it needs, so the toolchain is first and the image last

    @property
    def toolchain(self) -> Artefact:
        return self.artefacts["toolchain"]

    @property
    def image(self) -> Artefact:
        return self.artefacts["image"]

    @property
    def parts(self) -> dict[str, Artefact]:
        """The artefacts that the image is made of, which a team's store can hold."""
        return {name: artefact for name, artefact in self.artefacts.items() if artefact.kind != "image"}

    @property
    def locked(self) -> bool:
        return self.image.locked

    @property
    def base(self) -> str:
        pin, entry = self.resolution.cell.pins["base"], self.resolution.base
        return with_digest(pin, entry.digest) if entry and not entry.local else pin

    def dockerfile(self) -> str:
        head = render("head", plan=self, cell=self.resolution.cell)
        return "\n".join([head, *(artefact.stages for artefact in self.artefacts.values())])

    def write(self, folder: Path) -> None:
        files: dict[str, str | Path] = {"Dockerfile": self.dockerfile(), "steps": DOCKERFILES / "steps"}
        for artefact in self.artefacts.values():
            files |= artefact.files
        for name, content in files.items():
            place(content, folder / name)


def make_plan(resolution: Resolution) -> Plan:
    toolchain = toolchain_artefact(resolution)
    tools = build_tools_artefact(resolution, toolchain)
    components = [component_artefact(resolution, name, toolchain, tools) for name in resolution.cell.built]
    parts = [toolchain, tools, runtime_artefact(resolution, toolchain), *components]
    artefacts = {artefact.name: artefact for artefact in parts if artefact}
    return Plan(resolution, artefacts | {"image": image_artefact(resolution, artefacts)})


def make_room(folder: Path) -> None:
    """Deletes an earlier rendering, and refuses a folder in which one would overwrite anything else."""
    dockerfile = folder / "Dockerfile"
    if dockerfile.is_file() and _SIGNATURE in dockerfile.read_text(errors="replace").partition("\n")[0]:
        for name in _OWN_FOLDERS:
            shutil.rmtree(folder / name, ignore_errors=True)
    elif taken := [name for name in ("Dockerfile", *_OWN_FOLDERS) if (folder / name).exists()]:
        raise UsageError(f"already holds a {taken[0]} of its own", place=str(folder), remedy="Choose another folder.")


def place(content: str | Path, path: Path) -> None:
    """Writes text, or copies a file or folder. The modes are fixed, so that the user's umask reaches no wheel."""
    if isinstance(content, Path) and content.is_dir():
        path.mkdir(parents=True, exist_ok=True)
        for file in FolderSource(content).files:
            _place_file(content / file, path / file)
        for folder in filter(Path.is_dir, (path, *path.rglob("*"))):
            if not folder.is_symlink():
                folder.chmod(0o755)
    else:
        _place_file(content, path)


def _place_file(content: str | Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    else:
        shutil.copyfile(content, path, follow_symlinks=False)
    if not path.is_symlink():
        path.chmod(0o755 if isinstance(content, Path) and is_executable(content) else 0o644)
