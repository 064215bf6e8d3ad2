"""All the artefacts of one cell, and the build context that makes them."""

from dataclasses import dataclass
from pathlib import Path

from imgbuild.files import DOCKERFILES
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.shortfalls import shortfalls
from imgbuild.plan.artefact import Artefact, Content
from imgbuild.plan.components import component_artefacts
from imgbuild.plan.context import write_context
from imgbuild.plan.foundation import foundation_artefact
from imgbuild.plan.image import image_artefact
from imgbuild.plan.last_layer import with_last_layer
from imgbuild.plan.rendering import render
from imgbuild.plan.toolchains import build_tools_artefact, runtime_artefact, toolchain_artefact
from imgbuild.references import with_digest
from imgbuild.sources.folder.own_files import OwnFiles
from imgbuild.sources.folder.source import FolderSource


@dataclass(frozen=True)
class Plan:
    resolution: Resolution
    artefacts: dict[str, Artefact]  # each after those that it needs, so the toolchain is first and the image last

    @property
    def toolchain(self) -> Artefact:
        return self.artefacts["toolchain"]

    @property
    def foundation(self) -> Artefact:
        return next(artefact for artefact in self.artefacts.values() if artefact.kind == "foundation")

    @property
    def image(self) -> Artefact:
        return self.artefacts["image"]

    @property
    def parts(self) -> dict[str, Artefact]:
        """The artefacts that the image is made of."""
        return {name: artefact for name, artefact in self.artefacts.items() if artefact.is_part}

    @property
    def stored(self) -> dict[str, Artefact]:
        """Those that a team's store can hold."""
        return {name: artefact for name, artefact in self.artefacts.items() if artefact.kind != "image"}

    @property
    def downloaded(self) -> dict[str, Artefact]:
        """In a plan with the downloads apart: those from which the others can be built with no network."""
        return {name: one for name, one in self.stored.items() if not one.fetch_target and one.kind != "share"}

    @property
    def locked(self) -> bool:
        return self.image.locked

    @property
    def base(self) -> str:
        pin, entry = self.resolution.cell.pins["base"], self.resolution.base
        return with_digest(pin, entry.digest) if entry and not entry.local else pin

    @property
    def warnings(self) -> list[str]:
        return [*shortfalls(self.resolution), *(text for one in self.artefacts.values() for text in one.warnings)]

    def changed_in(self, later: "Plan") -> list[str]:
        """What differs in a later plan of the same cell and lock: a source folder's file, or else an artefact."""
        files = []
        for name, folder in self.context().items():
            if isinstance(folder, FolderSource) and isinstance(now := later.context()[name], FolderSource):
                files += sorted(
                    str(folder.path / file) for file, _ in folder.scan.entries.items() ^ now.scan.entries.items()
                )
        return files or [
            f"the source or a patch of {name}"
            for name, one in later.artefacts.items()
            if one.key != self.artefacts[name].key
        ]

    def dockerfile(self, max_jobs: int | None = None) -> str:
        head = render("head", plan=self, cell=self.resolution.cell, max_jobs=max_jobs)
        return "\n".join([head, *(artefact.stages for artefact in self.artefacts.values() if artefact.stages)])

    def context(self, max_jobs: int | None = None) -> dict[str, Content]:
        files: dict[str, Content] = {"Dockerfile": self.dockerfile(max_jobs)}
        files |= {f"steps/{step.name}": step for step in (DOCKERFILES / "steps").iterdir() if step.is_file()}
        for artefact in self.artefacts.values():
            files |= artefact.files
        return files

    def write(self, folder: Path) -> None:
        write_context(self.context(), folder)


def make_plan(
    resolution: Resolution, own: OwnFiles | None = None, shares: int = 1, *, downloads_apart: bool = False
) -> Plan:
    """`own` are files that are no source, should they lie in a source folder. The last two options move no key."""
    own = own or OwnFiles()
    toolchain = toolchain_artefact(resolution, own)
    tools = build_tools_artefact(resolution, toolchain)
    artefacts = {one.name: one for one in (toolchain, tools, runtime_artefact(resolution, toolchain)) if one}
    for name in resolution.needs.build_order:
        made = component_artefacts(resolution, name, artefacts, own, shares, downloads_apart=downloads_apart)
        artefacts |= {one.name: one for one in made}
    foundation = foundation_artefact(resolution, artefacts)
    artefacts[foundation.name] = foundation
    parts = {name: artefact for name, artefact in artefacts.items() if artefact.is_part}
    image, fragment = image_artefact(resolution, parts, foundation), resolution.cell.last_layer
    return Plan(resolution, artefacts | {image.name: with_last_layer(image, fragment, own) if fragment else image})
