"""The image's lower layers as an artefact: the runtime, extra apt packages, and the Python packages.

It holds the runtime too, so that an image is built upon it and no builder has to copy and compress the packages again.
"""

import re
from collections.abc import Mapping

from packaging.utils import canonicalize_name

from imgbuild.lock.resolution import Resolution
from imgbuild.plan.artefact import Artefact, argument_for
from imgbuild.plan.packages import packages_of
from imgbuild.plan.rendering import render
from imgbuild.plan.steps import steps_key
from imgbuild.sources.base import DefaultHost

_IN_EVERY_VENV = {"pip", "setuptools"}


def foundation_artefact(resolution: Resolution, below: Mapping[str, Artefact]) -> Artefact:
    cell, name = resolution.cell, "python-packages"
    while name in cell.built:  # the name is not reserved, because a matrix may have had it first
        name = f"other-{name}"
    packages, apt = packages_of(resolution, resolution.image_slot), cell.united("apt")
    needs = [below.get("runtime", below["toolchain"]), below["build-tools"]]
    stages = render(
        "foundation",
        name=name,
        system=needs[0].argument,
        wheels=[] if packages.locked else [argument_for(component) for component in cell.built],
        apt=apt,
        replaced=_replaced(resolution),
        trees=[component.tree for component in cell.built.values() if component.tree and cell.toolchain.prebuilt],
    )
    return Artefact(
        name=name,
        kind="foundation",
        inputs={
            **{need.name: need.key for need in needs},
            "Python packages": packages.identity,
            "apt packages": " ".join(apt) or "none",
            "set-up": steps_key(stages),
        },
        stages=stages,
        target="system",
        locked=packages.locked and all(need.locked for need in needs),
        needs=tuple(need.name for need in needs),
        files={**packages.under("image/requirements")},
        hosts=(*packages.hosts, *([DefaultHost.BASE_APT] if apt else [])),
    )


def _replaced(resolution: Resolution) -> list[str]:
    """What to uninstall from the toolchain first, because copying another version in would leave the old one's files.

    NAME==VERSION stays if the toolchain has just that version.
    """
    cell, closure = resolution.cell, resolution.packages(resolution.image_slot)
    packages = closure.packages if closure else {}
    installed = {*packages, *map(cell.distribution, cell.components)}
    if cell.toolchain.prebuilt:
        return sorted(installed & resolution.in_base.keys() if closure else installed)
    held = {cell.distribution(name) for name in cell.components if name in cell.toolchain.pins}
    # No lock knows what a toolchain's script installs. What it installs without naming it is left to the audit.
    in_script = map(canonicalize_name, re.findall(r"[\w.-]+", cell.toolchain.script or ""))
    unknown = installed & {*_IN_EVERY_VENV, *in_script} - held
    return sorted([*held, *(f"{name}=={packages[name].version}" if name in packages else name for name in unknown)])
