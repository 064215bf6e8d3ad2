"""Checks each built wheel against the lock, and writes the manifest. It runs in the image less its components."""

import filecmp
import importlib.metadata
import json
import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import log
from common import BUILD_TOOLS, output_of
from install import set_fixed_times, wheel_headers

# Taken before the build tools join the path: they are no part of the image.
INSTALLED = {found.name: found.version for found in importlib.metadata.distributions() if found.name}
sys.path.insert(0, str(BUILD_TOOLS))

from packaging.requirements import Requirement  # noqa: E402
from packaging.utils import canonicalize_name, parse_wheel_filename  # noqa: E402
from packaging.version import Version  # noqa: E402

ROOT, OUT = Path("/"), Path("/out")


def wheel_problems(manifest: dict[str, Any], wheels: dict[str, list[Path]]) -> Iterator[str]:
    """Also fills in each component's exact version."""
    owners = dict.fromkeys(manifest["packages"], "the Python packages")
    for name, files in wheels.items():
        component = manifest["components"][name]
        built = {str(package): version for package, version, _, _ in map(parse_wheel_filename, (f.name for f in files))}
        for package in built:
            if owners.setdefault(package, name) != name:
                yield f"{package} is present twice: in {name} and in {owners[package]}"
        if (version := built.get(component["distribution"])) is None:
            yield f"{name} built {', '.join(built)}, not {component['distribution']}. Set its `distribution`."
        elif component["version"] and Version(component["version"]).public != version.public:
            yield f"{name} built version {version}, but {component['version']} is expected"
        else:
            component["version"] = str(version)


def unmet_requirements(
    manifest: dict[str, Any], wheels: dict[str, list[Path]], exempt: dict[str, Any]
) -> Iterator[str]:
    files = {file: parse_wheel_filename(file.name)[:2] for found in wheels.values() for file in found}
    installed = {canonicalize_name(name): version for name, version in (INSTALLED | manifest["packages"]).items()}
    installed |= {package: str(version) for package, version in files.values()}
    for file, (package, _) in files.items():
        for requirement in map(Requirement, [] if package in exempt["of"] else wheel_headers(file, "Requires-Dist")):
            name = canonicalize_name(requirement.name)
            if name in exempt["on"] or (requirement.marker and not requirement.marker.evaluate({"extra": ""})):
                continue
            if name not in installed or not requirement.specifier.contains(installed[name], prereleases=True):
                yield (
                    f"{package} requires {requirement}, and the lock has {installed.get(name, 'none')}. "
                    "Add it to the component's `requires`, `overrides` or `leave_out`."
                )


@cache
def files_of(packages: frozenset[str]) -> set[str]:
    installed = (one for one in importlib.metadata.distributions() if canonicalize_name(one.name or "") in packages)
    return {os.path.normpath(str(one.locate_file(file))) for one in installed for file in one.files or ()}


def clashes(packages: frozenset[str], layers: list[Path]) -> dict[str, list[str]]:
    """The files that a component ships, and that another layer ships with other content. The last owner's is seen."""
    shipped = defaultdict(list)
    for layer in layers:
        for folder, _, files in os.walk(layer):
            for name in files if Path(folder).name != "__pycache__" else ():
                shipped[Path(folder, name).relative_to(layer)].append(layer)
    found = {}
    for path, owners in shipped.items():
        is_in_a_package = (ROOT / path).is_file() and str(ROOT / path) in files_of(packages)
        first, *others = [*([ROOT] if is_in_a_package else []), *owners]
        if not all(is_same(first / path, other / path) for other in others):
            found[f"/{path}"] = ["a Python package" if owner == ROOT else owner.name for owner in (first, *others)]
    return found


def is_same(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return filecmp.cmp(one, other, shallow=False)


def followed(pinned: str, packaged: str) -> str:
    """The apt package's version, to as many places as the pin has, if that is newer. Otherwise the pin."""
    wanted = Version(pinned).release
    numbers = re.match(r"(?:\d+:)?(\d+(?:\.\d+)*)", packaged)
    found = Version(numbers[1]).release[: len(wanted)] if numbers else ()
    return ".".join(map(str, found)) if found > wanted else pinned


def follow_apt(manifest: dict[str, Any], packages: dict[str, str]) -> None:
    """A package that is missing or too old leaves its pin as it is, for the audit and the smoke tests to find."""
    for pin, package in packages.items():
        component = manifest["components"].get(pin)
        holder, key = (component, "version") if component else (manifest, pin)
        if holder.get(key):
            holder[key] = followed(holder[key], manifest["apt"].get(package, ""))


def main() -> None:
    manifest = json.loads(Path("/record/manifest.json").read_text())
    wheels = {folder.name: sorted(folder.glob("wheels/*.whl")) for folder in sorted(Path("/artefacts").glob("*"))}
    problems = list(wheel_problems(manifest, wheels))
    if manifest["locked"]:
        problems += unmet_requirements(manifest, wheels, json.loads(Path("/record/exemptions.json").read_text()))
    if problems:
        log.fail("\n".join(f"error: {problem}" for problem in problems))

    for outcome in (*Path("/artefacts").glob("*/batches.json"), *Path("/artefacts").glob("*/kernels.json")):
        manifest["components"][outcome.parent.name][outcome.stem] = json.loads(outcome.read_text())
    manifest["clashes"] = clashes(frozenset(manifest["packages"]), sorted(Path("/layers").glob("*")))
    listing = output_of("dpkg-query", "--show", "--showformat=${Package} ${Version}\n")
    manifest["apt"] = dict(line.split(" ", 1) for line in listing.splitlines())
    follow_apt(manifest, json.loads(Path("/record/follows-apt.json").read_text()))
    (OUT / "opt/imgbuild").mkdir(parents=True)
    (OUT / "opt/imgbuild/manifest.json").write_text(json.dumps(manifest, indent=1, sort_keys=True) + "\n")
    for script in Path("/record").glob("probes/*"):
        (OUT / "opt/imgbuild/probes").mkdir(exist_ok=True)
        shutil.copyfile(script, OUT / "opt/imgbuild/probes" / script.name).chmod(0o755)
    set_fixed_times(OUT)


if __name__ == "__main__":
    main()
