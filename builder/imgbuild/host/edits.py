"""`run --edit`: the mounts that lay checkouts over an image's packages."""

import json
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from imgbuild.audit.findings import some
from imgbuild.digests import digest
from imgbuild.engine.foreground import LocalImage
from imgbuild.errors import HostError, UsageError, unknown
from imgbuild.files import DOCKERFILES, cache_dir, write_atomically
from imgbuild.host.checkouts import Checkout, Installed
from imgbuild.host.mounts import Mount

_PROGRAMS = DOCKERFILES / "edits"
_HOOK = "imgbuild_edits"
_HOOK_FOLDER, _CHECKOUTS = "/opt/imgbuild/edits", "/opt/imgbuild/checkouts"  # in the container
_MOST_MOUNTS = 200


class Edits(NamedTuple):
    mounts: list[Mount]
    warnings: list[str]


def plan_edits(image: LocalImage, folders: Mapping[str, Path]) -> Edits:
    """What has changed by now is mounted file by file, for code that goes by paths. A hook sees later saves too."""
    edits, settings, site = Edits([], []), [], ""
    for name, folder in folders.items():
        checkout = Checkout(folder, installed := _describe(image, name))
        if checkout.prefix is None:
            cause = f"{folder} holds none of the Python that the image has of {name}"
            raise UsageError(cause, place="--edit", remedy="Name the top folder of its checkout.")
        changed = _to_mount(name, checkout)
        edits.mounts.append(Mount(folder, f"{_CHECKOUTS}/{name}", read_only=True))
        edits.mounts.extend(
            Mount(folder / checkout.prefix / one, f"{installed.root}/{one}", read_only=True) for one in changed
        )
        edits.warnings.extend(_warnings(name, checkout))
        settings.append(_settings(name, checkout, changed))
        site = installed.site
    hook = _write_hook(settings)
    edits.mounts.append(Mount(hook, _HOOK_FOLDER, read_only=True))
    edits.mounts.append(Mount(hook / "start.pth", f"{site}/{_HOOK}.pth", read_only=True))
    return edits


def _to_mount(name: str, checkout: Checkout) -> list[str]:
    if len(changed := list(checkout.changed())) > _MOST_MOUNTS:  # the hook alone still serves the modules
        changed = [path for path in changed if not checkout.is_module(path)]
    if len(changed) > _MOST_MOUNTS:
        cause = f"more than {_MOST_MOUNTS} files besides modules differ in {checkout.folder}, such as {some(changed)}"
        remedy = f"Have git ignore them, or build it: imgbuild build --set {name}={checkout.folder}"
        raise UsageError(cause, place="--edit", remedy=remedy)
    return changed


def _describe(image: LocalImage, name: str) -> Installed:
    """It takes a container to find out, so the answer is kept."""
    components = image.manifest.components if image.manifest else {}
    part, program = components.get(name), (_PROGRAMS / "describe.py").read_text(encoding="utf-8")
    kept = cache_dir() / "edits" / f"{digest([image.identity, name, program])}.json"
    with suppress(OSError, ValueError, TypeError):
        return Installed(**json.loads(kept.read_bytes()))
    modules = {module.partition(".")[0] for module in (*part.imports, *part.gpu_imports)} if part else set()
    arguments = [name, (part and part.distribution) or name, (part and part.tree) or ""]
    arguments += sorted(modules or [name.replace("-", "_").replace(".", "_")])
    if (answer := image.ask('exec "$(command -v python || echo python3)" -c "$@"', program, *arguments)) is None:
        raise HostError(f"the image's Python could not look for {name}", place="--edit", remedy="Try a plain `run`.")
    if (found := json.loads(last := answer.splitlines()[-1])) is None:
        if part or not image.manifest:
            raise UsageError(f"the image has no Python of {name}", place="--edit", remedy="Use the name that pip has.")
        raise unknown("package", name, [*components, *image.manifest.packages], place="--edit")
    write_atomically(kept, last)
    return Installed(**found)


def _warnings(name: str, checkout: Checkout) -> Iterator[str]:
    build = f"imgbuild build --set {name}={checkout.folder}"
    if native := checkout.changed_native():
        yield f"{name}: native sources differ from those that were compiled: {some(native)}. To compile yours: {build}"
    elif native is None and any(path.endswith(".so") for path in checkout.installed.files):
        yield f"{name}: the image does not say what its extensions were compiled from, so they may not fit the checkout"
    if unpatched := checkout.unpatched():
        yield f"{name}: the image's patches are lost in the files that you have changed: {some(unpatched)}"


def _settings(name: str, checkout: Checkout, mounted: Sequence[str]) -> dict[str, Any]:
    """For the hook, whose paths start at the folder that holds the packages."""
    installed = checkout.installed
    above = f"{installed.python_path}/".removeprefix(f"{installed.root}/")
    start = f"{checkout.prefix}{above}"
    modules = [path for path in checkout.unchanged if checkout.is_module(path)]
    return {
        "name": name,
        "packages": installed.packages,
        "installed": installed.python_path,
        "checkout": posixpath.normpath(f"{_CHECKOUTS}/{name}/{start}"),
        "unchanged": {path.removeprefix(above): checkout.unchanged[path] for path in modules if path not in mounted},
        "ignored": sorted(f"{path.removeprefix(start)}/" for path in checkout.ignored if path.startswith(start)),
        "in_source": [
            path.removeprefix(above) for path in modules if f"{checkout.prefix}{path}" in (checkout.source or ())
        ],
    }


def _write_hook(settings: list[dict[str, Any]]) -> Path:
    """Its folder is named for its content, since a container that still runs may be using an earlier one."""
    files = {
        f"{_HOOK}.py": (_PROGRAMS / f"{_HOOK}.py").read_text(encoding="utf-8"),
        f"{_HOOK}.json": json.dumps(settings),
        "start.pth": f"{_HOOK_FOLDER}\nimport {_HOOK}\n",
    }
    folder = cache_dir() / "edits" / digest(files)
    for name, text in files.items():
        if not (folder / name).exists():
            write_atomically(folder / name, text)
        (folder / name).chmod(0o644)  # for any user of the container
    folder.chmod(0o755)
    return folder
