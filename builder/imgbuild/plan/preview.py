"""Stages that follow the Dockerfile's own, for what a build finds out before it compiles. None of them is stored."""

from collections.abc import Collection
from dataclasses import replace

from imgbuild.digests import digest
from imgbuild.manifest import Manifest
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.components import shell_stages
from imgbuild.plan.last_layer import last_stage
from imgbuild.plan.plan import Plan
from imgbuild.plan.rendering import render


def planned_manifest(plan: Plan) -> Manifest:
    return Manifest.model_validate_json(str(plan.image.files["image/record/manifest.json"]))


def preview_key(plan: Plan) -> str:
    """A digest of all that decides the image, except its built components and its manifest."""
    others = {"manifest", *plan.resolution.cell.built}
    return digest({name: value for name, value in plan.image.inputs.items() if name not in others})


def preview(plan: Plan, present: Collection[str], manifest: Manifest | None = None) -> Artefact:
    """The image with only these of its built components. It has a manifest only if one is given."""
    cell = plan.resolution.cell
    stages = render(
        "preview",
        present=[name for name in cell.built if name in present],
        coming=sorted({module.partition(".")[0] for part in cell.built.values() for module in part.imports}),
        env=cell.gathered("env"),
        manifest=manifest and manifest.model_dump_json(indent=1),
    )
    needs = tuple(name for name in plan.parts if name in present or name not in cell.built)
    return replace(plan.image, stages=stages, target="recorded-preview" if manifest else "preview", needs=needs)


def under_last_layer(plan: Plan, stages: Artefact) -> Artefact:
    """A preview with the stack's fragment applied."""
    last = last_stage(plan.resolution.cell.last_layer, below=stages.target, name="finished-preview")
    return replace(stages, stages=f"{stages.stages}\n{last}", target="finished-preview")


def search(plan: Plan, components: Collection[str], words: Collection[str]) -> Artefact:
    """Builds only if the patched sources of these components hold none of the words."""
    stages = render("search", components=sorted(components), words=sorted(words))
    apart = (name for name, artefact in plan.artefacts.items() if artefact.kind == "downloads")
    return replace(plan.image, stages=stages, target="search", needs=("build-tools", *apart))


def shell(plan: Plan, name: str, opened: str) -> Artefact:
    """A component's build environment, as an image that starts a shell."""
    component = plan.artefacts[name]
    needs = tuple(need for need in component.needs if plan.artefacts[need].kind != "share")
    return replace(component, stages=shell_stages(plan.resolution, name, opened), target="shell", needs=needs)
