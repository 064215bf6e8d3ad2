"""The final image, and the manifest that it carries."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from imgbuild import __version__
from imgbuild.digests import digest
from imgbuild.documents.text import read_text
from imgbuild.lock.format import section_as_json
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import Slot
from imgbuild.manifest import SCRIPTS_FOLDER, Manifest, ManifestComponent, ManifestProbe
from imgbuild.matrix.cell import Cell
from imgbuild.plan.artefact import Artefact, argument_for
from imgbuild.plan.rendering import render
from imgbuild.plan.steps import steps_key
from imgbuild.sources.git import GitEntry
from imgbuild.waivers import AUDIT_CHECKS, SMOKE_CHECKS


class _Script(NamedTuple):
    filename: str
    text: str


def image_artefact(resolution: Resolution, artefacts: Mapping[str, Artefact], foundation: Artefact) -> Artefact:
    """`artefacts` are all that it is made of, the foundation among them."""
    cell = resolution.cell
    scripts = {name: _script(name, probe.script) for name, probe in cell.probes.items() if probe.script}
    manifest = _manifest(resolution, artefacts, scripts)
    stages = render(
        "image",
        cell=cell,
        foundation=foundation.argument,
        components={name: argument_for(name) for name in cell.built},
        env=cell.gathered("env"),
    )
    record = {
        "manifest.json": json.dumps(manifest.model_dump(mode="json") | {"assembly": steps_key(stages)}, sort_keys=True),
        "exemptions.json": json.dumps(_exemptions(cell), sort_keys=True),
        "follows-apt.json": json.dumps(cell.toolchain.follows_apt, sort_keys=True),
        **{f"probes/{script.filename}": script.text for script in scripts.values()},
    }
    return Artefact(
        name="image",
        kind="image",
        inputs={
            **{name: artefact.key for name, artefact in artefacts.items()},
            "manifest": digest(record),
            "assembly": steps_key(stages),
        },
        stages=stages,
        target="image",
        locked=all(artefact.locked for artefact in artefacts.values()),
        needs=tuple(artefacts),
        files={f"image/record/{name}": text for name, text in record.items()},
    )


def _script(check: str, file: Path) -> _Script:
    """Its suffix says what runs it. The dash keeps Python from importing it in place of the package that it tests."""
    text = read_text(file)
    suffix = ".py" if file.suffix == ".py" else ".program" if text.startswith("#!") else ".sh"
    return _Script(f"check-{check}{suffix}", text)


def _exemptions(cell: Cell) -> dict[str, list[str]]:
    """Requirements that the image leaves unmet on purpose."""
    return {
        "of": sorted(cell.distribution(name) for name, component in cell.built.items() if component.no_deps),
        "on": sorted({*cell.left_out, *cell.overrides}),
    }


def _manifest(resolution: Resolution, artefacts: Mapping[str, Artefact], scripts: Mapping[str, _Script]) -> Manifest:
    cell = resolution.cell
    closure = resolution.packages(resolution.image_slot)
    versions = resolution.versions()
    components = {}
    for name, component in cell.everything.items():
        entry = resolution.entries.get(Slot(name))
        compiles_for_gpu = name in cell.built and component.build.compiles == "gpu"
        components[name] = ManifestComponent(
            pin=cell.pins[name],
            # A base's tree is only a folder; no package records it.
            distribution=None if name in cell.held and component.tree else cell.distribution(name),
            version=versions.get(name),
            commit=entry.commit if isinstance(entry, GitEntry) else None,
            repository=entry.repository if isinstance(entry, GitEntry) else None,
            key=artefacts[name].key if name in cell.built else None,
            gpu_code=compiles_for_gpu and name not in cell.from_packages,
            may_hold_gpu_code=compiles_for_gpu and name in cell.from_packages,
            jit=component.jit,
            tree=component.tree if name in cell.built else None,
            imports=component.imports,
            gpu_imports=component.gpu_imports,
        )
    return Manifest(
        imgbuild=__version__,
        stack=cell.name,
        toolchain=cell.toolchain_name,
        archs=cell.archs,
        rocm=cell.pins["rocm"],
        python=cell.pins["python"],
        rocm_torch=cell.toolchain.rocm_torch,
        components=components,
        packages={name: package.version for name, package in closure.packages.items()} if closure else {},
        keys={name: artefact.key for name, artefact in artefacts.items()},
        launch_env=cell.launch_env,
        launch_secrets=cell.launch_secrets,
        probes={
            name: ManifestProbe(
                **probe.model_dump(exclude={"script"}, exclude_none=True),
                script=f"{SCRIPTS_FOLDER}/{scripts[name].filename}" if name in scripts else None,
            )
            for name, probe in cell.probes.items()
        },
        required_checks=tuple(sorted(set(cell.stack.required_checks))),
        waived=tuple(sorted((AUDIT_CHECKS | SMOKE_CHECKS).intersection(cell.stack.waive))),
        locked=not resolution.missing,
        lock=section_as_json(resolution.entries),
    )
