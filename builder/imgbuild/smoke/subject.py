"""Finds what there is to test in an image: from its manifest, or else from what is installed."""

from collections.abc import Collection, Mapping

from imgbuild.engine.container import Container
from imgbuild.manifest import Manifest, ManifestComponent, ManifestProbe
from imgbuild.matrix.component import Probe as DeclaredProbe
from imgbuild.matrix.definitions import shipped_components
from imgbuild.matrix.layers import filled
from imgbuild.smoke.gpu_load import gpu_load_probe
from imgbuild.smoke.portable.subject import Probe, Subject
from imgbuild.smoke.suite_input import WORK_FOLDER
from imgbuild.waivers import GPU_LOAD_CHECK, SMOKE_CHECKS

_IMPORT_CHECKS = {"imports": "imports", "gpu-imports": "gpu_imports"}


def find_python(container: Container) -> str:
    return container.execute(["sh", "-c", "command -v python || echo python3"]).stdout.strip()


def subject_of(
    manifest: Manifest | None, container: Container, python: str, archs: tuple[str, ...], waive: Collection[str] = ()
) -> Subject:
    """The container holds the probes."""
    components, probes = (manifest.components, manifest.probes) if manifest else _discover(container, python, archs)
    # It comes last, so that it delays no other.
    probes = {**probes, GPU_LOAD_CHECK: probes.get(GPU_LOAD_CHECK) or gpu_load_probe(manifest, archs)}
    imports = {
        check: [",".join(modules) for part in components.values() if (modules := getattr(part, kind))]
        for check, kind in _IMPORT_CHECKS.items()
    }
    return Subject(
        archs=archs,
        expected=_expected(manifest) if manifest else None,
        found={} if manifest else {name: part.pin for name, part in components.items()},
        imports={check: groups for check, groups in imports.items() if groups},
        probes={check: Probe(**dict(probe)) for check, probe in probes.items()},
        waived=tuple(sorted(SMOKE_CHECKS.intersection([*waive, *(manifest.waived if manifest else ())]))),
    )


def _expected(manifest: Manifest) -> dict[str, str]:
    pinned = {part.distribution or name: part.version for name, part in manifest.components.items() if part.version}
    return {"python": manifest.python, "rocm": manifest.rocm, **manifest.packages, **pinned}


def _discover(
    container: Container, python: str, archs: tuple[str, ...]
) -> tuple[Mapping[str, ManifestComponent], Mapping[str, ManifestProbe]]:
    """Each installed package that a shipped component describes brings that component's checks."""
    listing = container.execute([python, "-m", "probes.inventory"], workdir=WORK_FOLDER)
    installed = listing.answer["packages"] if listing.answer else {}
    components = {}
    probes: dict[str, DeclaredProbe] = {}
    for name, layer in shipped_components().items():
        if version := installed.get(layer.get("distribution", name)):
            imports = {kind: layer.get(kind, ()) for kind in _IMPORT_CHECKS.values()}
            components[name] = ManifestComponent(pin=version, version=version, **imports)
            found = filled(layer.get("probes", {}), {"archs": ";".join(archs)})
            probes |= {check: DeclaredProbe(**probe) for check, probe in found.items()}
    usable = {check: probe for check, probe in probes.items() if components.keys() >= set(probe.only_with)}
    return components, {check: ManifestProbe(**probe.model_dump(exclude_none=True)) for check, probe in usable.items()}
