"""The final image, and the manifest that it carries."""

import json
import re
from collections.abc import Mapping

from packaging.utils import canonicalize_name

from imgbuild import __version__
from imgbuild.digests import digest
from imgbuild.lock.format import section_as_json
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import Slot
from imgbuild.manifest import Manifest, ManifestComponent, ManifestProbe
from imgbuild.matrix.cell import Cell
from imgbuild.plan.artefact import Artefact, argument_for
from imgbuild.plan.packages import packages_of
from imgbuild.plan.rendering import render
from imgbuild.plan.steps import steps_key
from imgbuild.sources.base import DefaultHost
from imgbuild.sources.git import GitEntry
from imgbuild.waivers import AUDIT_CHECKS

_IN_EVERY_VENV = {"pip", "setuptools"}


def image_artefact(resolution: Resolution, artefacts: Mapping[str, Artefact]) -> Artefact:
    cell = resolution.cell
    packages = packages_of(resolution, resolution.image_slot)
    manifest = _manifest(resolution, artefacts)
    apt = cell.united("apt")
    stages = render(
        "image",
        cell=cell,
        system=argument_for("runtime" if "runtime" in artefacts else "toolchain"),
        components={name: argument_for(name) for name in cell.built},
        locked=packages.locked,
        apt=apt,
        replaced=_replaced(resolution, manifest, locked=packages.locked),
        trees=[component.tree for component in cell.built.values() if component.tree],
        env=cell.gathered("env"),
    )
    record = {
        "manifest.json": json.dumps(manifest.model_dump(mode="json"), sort_keys=True),
        "exemptions.json": json.dumps(_exemptions(cell), sort_keys=True),
        "follows-apt.json": json.dumps(cell.toolchain.follows_apt, sort_keys=True),
    }
    return Artefact(
        name="image",
        kind="image",
        inputs={
            **{name: artefact.key for name, artefact in artefacts.items()},
            "Python packages": packages.identity,
            "manifest": digest(record),
            "assembly": steps_key(stages),
        },
        stages=stages,
        target="image",
        fetch_target="packages",
        locked=packages.locked and all(artefact.locked for artefact in artefacts.values()),
        needs=tuple(artefacts),
        files={
            **packages.under("image/requirements"),
            **{f"image/record/{name}": text for name, text in record.items()},
        },
        hosts=(*packages.hosts, *([DefaultHost.BASE_APT] if apt else [])),
    )


def _replaced(resolution: Resolution, manifest: Manifest, *, locked: bool) -> list[str]:
    """What to uninstall from the toolchain first, because copying another version in would leave the old one's files.

    NAME==VERSION stays if the toolchain has just that version.
    """
    cell = resolution.cell
    installed = {*manifest.packages, *map(cell.distribution, cell.components)}
    if cell.toolchain.prebuilt:
        return sorted(installed & resolution.in_base.keys() if locked else installed)
    held = {cell.distribution(name) for name in cell.components if name in cell.toolchain.pins}
    # No lock knows what a toolchain's script installs. What it installs without naming it is left to the audit.
    in_script = map(canonicalize_name, re.findall(r"[\w.-]+", cell.toolchain.script or ""))
    unknown = installed & {*_IN_EVERY_VENV, *in_script} - held
    return sorted(
        [*held, *(f"{name}=={manifest.packages[name]}" if name in manifest.packages else name for name in unknown)]
    )


def _exemptions(cell: Cell) -> dict[str, list[str]]:
    """Requirements that the image leaves unmet on purpose."""
    return {
        "of": sorted(cell.distribution(name) for name, component in cell.built.items() if component.no_deps),
        "on": sorted({*cell.left_out, *cell.overrides}),
    }


def _manifest(resolution: Resolution, artefacts: Mapping[str, Artefact]) -> Manifest:
    cell = resolution.cell
    closure = resolution.packages(resolution.image_slot)
    versions = resolution.versions()
    components = {}
    for name, component in cell.everything.items():
        entry = resolution.entries.get(Slot(name))
        components[name] = ManifestComponent(
            pin=cell.pins[name],
            # A base's tree is only a folder; no package records it.
            distribution=None if name in cell.held and component.tree else cell.distribution(name),
            version=versions.get(name),
            commit=entry.commit if isinstance(entry, GitEntry) else None,
            repository=entry.repository if isinstance(entry, GitEntry) else None,
            key=artefacts[name].key if name in cell.built else None,
            gpu_code=name in cell.built and component.build.compiles == "gpu",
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
        probes={name: ManifestProbe(**probe.model_dump()) for name, probe in cell.probes.items()},
        required_checks=tuple(sorted(set(cell.stack.required_checks))),
        waived=tuple(sorted(AUDIT_CHECKS.intersection(cell.stack.waive))),
        locked=not resolution.missing,
        lock=section_as_json(resolution.entries),
    )
