"""Where an image will not be what its matrix seems to ask for, though it can be built."""

import re
import shlex
from collections.abc import Iterator

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from imgbuild.credentials import is_secret
from imgbuild.lock.requests import metadata_files_of
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import Slot
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.requirements import specifier
from imgbuild.versions import NO_TAG


def shortfalls(resolution: Resolution) -> list[str]:
    found = [*_keys_in_variables(resolution.cell), *_empty_submodules(resolution.cell)]
    for name in resolution.cell.built:
        if Slot(name) in resolution.entries or Slot(name) not in resolution.sources:  # otherwise nothing is known yet
            found += [
                *_other_version(resolution, name),
                *_doubtful_version(resolution, name),
                *_absent_extras(resolution, name),
                *_namesakes(resolution, name),
            ]
            unread = resolution.metadata(name).unread
            found += [
                f"{name}: the constraints in {file} do not apply, since its source lacks that file" for file in unread
            ]
    return found


def _keys_in_variables(cell: Cell) -> Iterator[str]:
    for name in cell.launch_secrets:
        yield f"launch_env: {name} looks like a key, so the image keeps only its name, and `run` takes it from the host"
    stated = [cell.toolchain.env, cell.gathered("env"), *(component.build.env for component in cell.built.values())]
    for name in sorted({name for variables in stated for name, value in variables.items() if is_secret(name, value)}):
        yield f"env: {name} looks like a key, which the build's logs and layers would show. Move it to launch_env."


def _empty_submodules(cell: Cell) -> Iterator[str]:
    for name in cell.replaced:
        component = cell.components[name]
        if (folder := component.path) and (folder / ".gitmodules").is_file():
            listed = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", (folder / ".gitmodules").read_text(errors="replace"))
            needed = listed if component.submodules is None else component.submodules
            if empty := [path for path in needed if path in listed and not any((folder / path).glob("*"))]:
                command = shlex.join(["git", "-C", str(folder), "submodule", "update", "--init", "--recursive", *empty])
                yield f"{name}: its build may need submodules that are not checked out. Run: {command}"


def _other_version(resolution: Resolution, name: str) -> Iterator[str]:
    cell, version = resolution.cell, resolution.metadata(name).version
    try:
        limit = SpecifierSet(specifier(cell.pins[name]))
    except InvalidSpecifier:  # the pin is only a part of a URL
        return
    if version and not cell.components[name].git and not limit.contains(version, prereleases=True):
        yield f"{cell.places[name]}: {name} is pinned to {cell.pins[name]}, but the image gets its source's {version}"


def _doubtful_version(resolution: Resolution, name: str) -> Iterator[str]:
    """Other packages choose their code paths by it."""
    component, version = resolution.cell.components[name], resolution.metadata(name).version
    is_from_tags = name in resolution.cell.replaced and metadata_files_of(component).version_from_tags
    if is_from_tags and (version or NO_TAG).startswith(NO_TAG) and not resolution.usual_versions.get(name):
        yield f"{name}: its source has no tag to count a version from. Fetch upstream's tags, or state its `version`."


def _absent_extras(resolution: Resolution, name: str) -> Iterator[str]:
    offered = resolution.needs.on_offer(name)
    for extra in sorted(resolution.needs.extras.get(name, set()) - offered.keys()):
        yield (
            f"{name}[{extra}] is asked for, but nothing is installed for it: its source states "
            f"{f'only the extras {listed}' if (listed := ', '.join(offered)) else 'no extras that can be read'}. "
            "Correct the name, or list the packages under `pip`."
        )


def _namesakes(resolution: Resolution, name: str) -> Iterator[str]:
    """The stack's built components of which this one's build gets the index's copy."""
    cell, packages = resolution.cell, resolution.packages(resolution.build_slot(name))
    for other in cell.built:
        if packages and other != name and (package := packages.packages.get(cell.distribution(other))):
            remedy = f"Add {cell.distribution(other)} to its `build.requires`."
            why = "Each needs the other to be built." if other in resolution.needs.in_a_circle_with(name) else remedy
            yield f"{name} is built with the index's {other} {package.version}, not with the stack's own. {why}"
