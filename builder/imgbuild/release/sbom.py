"""An image's bill of materials in CycloneDX. It comes from the manifest, which knows the commit behind each wheel."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from imgbuild import __version__
from imgbuild.manifest import Manifest, ManifestComponent
from imgbuild.registry.content import Content
from imgbuild.release.naming import base_of

Json = dict[str, Any]


def sbom(manifest: Manifest, repository: str, digest: str) -> Content:
    """It has no time and no serial number, so the same image gives the same bytes."""
    parts = list(_parts(manifest))
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": {"components": [{"type": "application", "name": "imgbuild", "version": __version__}]},
            "component": {"type": "container", "bom-ref": "image", "name": repository, "version": digest},
        },
        "components": parts,
        "dependencies": [{"ref": "image", "dependsOn": [part["bom-ref"] for part in parts]}],
    }
    return Content("application/vnd.cyclonedx+json", json.dumps(document, indent=1).encode())


def _parts(manifest: Manifest) -> Iterator[Json]:
    if base := base_of(manifest):
        version = {"version": base["digest"]} if "digest" in base else {}
        yield {"type": "container", "bom-ref": "base", "name": base["name"], **version}
    yield {"type": "platform", "bom-ref": "rocm", "name": "rocm", "version": manifest.rocm}

    in_base = {name: version for entry in manifest.lock.values() for name, version in entry.get("holds", {}).items()}
    python = {name: _package("pypi", name, version) for name, version in (in_base | manifest.packages).items()}
    for name, component in manifest.components.items():
        distribution = component.distribution or name
        python[distribution] = _package("pypi", distribution, component.version) | _origin(
            component, manifest.lock.get(name, {})
        )
    yield from (python[name] for name in sorted(python))

    vendor = "ubuntu" if "ubuntu-keyring" in manifest.apt else "debian"
    yield from (_package(f"deb/{vendor}", name, version) for name, version in sorted(manifest.apt.items()))


def _package(kind: str, name: str, version: str | None) -> Json:
    purl = f"pkg:{kind}/{quote(name)}" + (f"@{quote(version, safe=':')}" if version else "")
    return {"type": "library", "bom-ref": purl, "name": name, "purl": purl} | ({"version": version} if version else {})


def _origin(component: ManifestComponent, locked: Json) -> Json:
    origin: Json = {}
    if component.key:
        facts = {"key": component.key, "pin": component.pin, "source-sha256": locked.get("sha256")}
        origin["properties"] = [{"name": f"imgbuild:{name}", "value": value} for name, value in facts.items() if value]
    if component.repository and component.commit:
        origin["externalReferences"] = [{"type": "vcs", "url": component.repository}]
        origin["pedigree"] = {"commits": [{"uid": component.commit}]}
    return origin
