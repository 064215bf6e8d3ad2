"""What there is to test in an image: from its manifest, or else from what is installed."""

from dataclasses import dataclass

from imgbuild.engine.containers import Container
from imgbuild.manifest import Manifest, ManifestComponent, ManifestProbe
from imgbuild.matrix.component import Probe
from imgbuild.matrix.definitions import shipped_components
from imgbuild.matrix.layers import filled
from imgbuild.smoke.suite_input import WORK_FOLDER


@dataclass(frozen=True)
class Subject:
    expected: dict[str, str] | None
    components: dict[str, ManifestComponent]
    probes: dict[str, ManifestProbe]


def from_manifest(manifest: Manifest) -> Subject:
    pinned = {part.distribution or name: part.version for name, part in manifest.components.items() if part.version}
    expected = {"python": manifest.python, "rocm": manifest.rocm, **manifest.packages, **pinned}
    return Subject(expected, manifest.components, manifest.probes)


def discover(container: Container, python: str, archs: tuple[str, ...]) -> Subject:
    """Each installed package that a shipped component describes brings that component's checks."""
    listing = container.execute([python, "-m", "probes.inventory"], workdir=WORK_FOLDER)
    installed = listing.answer["packages"] if listing.answer else {}
    components = {}
    probes: dict[str, Probe] = {}
    for name, layer in shipped_components().items():
        if version := installed.get(layer.get("distribution", name)):
            imports = {kind: layer.get(kind, ()) for kind in ("imports", "gpu_imports")}
            components[name] = ManifestComponent(pin=version, version=version, **imports)
            found = filled(layer.get("probes", {}), {"archs": ";".join(archs)})
            probes |= {check: Probe(**probe) for check, probe in found.items()}
    usable = {check: probe for check, probe in probes.items() if components.keys() >= set(probe.only_with)}
    return Subject(None, components, {check: ManifestProbe(**probe.model_dump()) for check, probe in usable.items()})
