"""Audits an image that still lacks its built components, for the failures that they cannot mend."""

from collections.abc import Collection
from dataclasses import replace

from imgbuild.audit.image import judge
from imgbuild.audit.packages import Distribution
from imgbuild.audit.policy import matches, policy
from imgbuild.audit.survey import surveyed
from imgbuild.checks import Check, failures
from imgbuild.engine.engine import Engine
from imgbuild.engine.opened import open_image
from imgbuild.manifest import Manifest, ManifestComponent

_UNBUILT = "unbuilt"


def without_builds(manifest: Manifest) -> Manifest:
    """The manifest with the built components blanked, so that moving one of them repeats no forecast."""
    unbuilt = {
        name: ManifestComponent(pin=_UNBUILT, key=_UNBUILT, distribution=part.distribution, jit=part.jit)
        for name, part in manifest.components.items()
        if part.key
    }
    return manifest.model_copy(
        update={"components": manifest.components | unbuilt, "keys": {}, "lock": {}, "assembly": None}
    )


def certain_failures(engine: Engine, image: str, waive: Collection[str]) -> list[Check]:
    """The image's manifest comes from `without_builds`."""
    with surveyed(open_image(engine, image)) as survey:
        # The unbuilt components count as installed, so that the checks already look for what they will need.
        coming = {name: [Distribution(name, _UNBUILT, (), "")] for name in survey.built}
        foreseen = replace(survey, distributions={**survey.distributions, **coming})
        checks = judge(foreseen, (), waive, with_linking=False).checks  # the early imports try torch
    return [
        check
        for check in failures(checks)
        if not any(matches(package, policy().settled_by.get(check.name, ())) for package in coming)
    ]
