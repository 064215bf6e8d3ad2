"""A component as an artefact: an image that holds its wheels."""

import json
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from imgbuild.digests import digest, file_sha256
from imgbuild.lock.requests import inputs_of
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import Slot, cherry_pick_slot
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.component import Build, Component
from imgbuild.matrix.layers import fill
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.packages import packages_of
from imgbuild.plan.rendering import render, without_comments
from imgbuild.plan.steps import steps_digest
from imgbuild.sources.base import DefaultHost, Fetch
from imgbuild.sources.folder import FolderSource

# A key covers the rendered steps, but not where the source comes from or how many jobs compile it.
_ANY_SOURCE = Fetch((), "", locked=True, hosts=())
_BUILD_WHEEL = 'uv build --wheel --no-build-isolation --no-config --python "$(command -v python)" --out-dir "$WHEELS"'


@dataclass
class _Patches:
    identities: list[Any] = field(default_factory=list)  # for the key
    files: dict[str, str | Path] = field(default_factory=dict)  # for steps/patch.py
    cherry_picks: list[Fetch] = field(default_factory=list)


def component_artefact(resolution: Resolution, name: str, toolchain: Artefact, tools: Artefact) -> Artefact:
    if resolution.cell.components[name].wheel:
        return _ready_wheel(name, resolution.fetch(Slot(name)), tools)
    return _built_from_source(resolution, name, toolchain, tools)


def _ready_wheel(name: str, wheel: Fetch, tools: Artefact) -> Artefact:
    return Artefact(
        name=name,
        kind="component",
        inputs={"file": wheel.identity},
        stages=render("wheel", name=name, source=wheel),
        target=f"wheels-{name}",
        locked=wheel.locked and tools.locked,
        needs=(tools.name,),
        hosts=wheel.hosts,
    )


def _built_from_source(resolution: Resolution, name: str, toolchain: Artefact, tools: Artefact) -> Artefact:
    cell = resolution.cell
    component, version = cell.components[name], resolution.metadata(name).version
    source = resolution.fetch(Slot(name)) if Slot(name) in resolution.fetched else None
    inputs = [(download.name, resolution.fetch(download.slot)) for download in inputs_of(cell, name)]
    packages, patches = packages_of(resolution, resolution.build_slot(name)), _patches(resolution, name)
    fetches = [*([source] if source else []), *(fetch for _, fetch in inputs), *patches.cherry_picks]

    folder = f"components/{name}"
    files: dict[str, str | Path] = {**packages.under(f"{folder}/requirements")}
    files |= {f"{folder}/patches/{file}": content for file, content in patches.files.items()}
    if component.path:
        files[f"{folder}/source"] = component.path
    stages_for_key = _stages(cell, name, source and _ANY_SOURCE, [], "${version}", memory_per_job=0)
    return Artefact(
        name=name,
        kind="component",
        inputs={
            "commit" if component.git else "source": " ".join(filter(None, [_origin(component, source), version])),
            "patches": digest([patches.identities, steps_digest("patch.py")]) if patches.identities else "none",
            "inputs": digest([(input_name, fetch.identity) for input_name, fetch in inputs]),
            "build steps": digest([without_comments(stages_for_key), steps_digest(*_steps(component))]),
            "build requirements": packages.identity,
            "archs": " ".join(_archs(cell, component)) or "any",
            "toolchain": toolchain.key,
        },
        stages=_stages(cell, name, source, inputs, version, memory_per_job=component.build.memory_per_job),
        target=f"wheels-{name}",
        fetch_target=f"prepare-{name}",
        locked=tools.locked and packages.locked and all(fetch.locked for fetch in fetches),
        needs=(tools.name,),
        files=files,
        hosts=(
            *([DefaultHost.BASE_APT] if component.build.apt else []),
            *packages.hosts,
            *(host for fetch in fetches for host in fetch.hosts),
        ),
        compiles=component.build.compiles != "nothing",
        weight=component.build.weight,
    )


def _origin(component: Component, source: Fetch | None) -> str | None:
    if source:
        return source.identity
    return FolderSource(component.path).identity if component.path else component.toolchain_path


def _steps(component: Component) -> list[str]:
    optional = {"tree.py": component.tree, "keep.py": component.keep}
    return ["compile.py", "launcher.sh", *(step for step, is_used in optional.items() if is_used)]


def _archs(cell: Cell, component: Component) -> tuple[str, ...]:
    return cell.archs if component.build.compiles == "gpu" else ()


def _stages(
    cell: Cell,
    name: str,
    source: Fetch | None,
    inputs: list[tuple[str, Fetch]],
    version: str | None,
    *,
    memory_per_job: float,
) -> str:
    component = cell.components[name]
    archs = _archs(cell, component)
    return render(
        "component",
        name=name,
        component=component,
        source=source,
        inputs=inputs,
        archs=archs,
        script=_script(component, cell.distribution(name), version),
        memory_per_job=memory_per_job,
        env=_environment(component.build, archs, version),
    )


def _script(component: Component, distribution: str, version: str | None) -> str:
    """The component's build, then the steps that take files of its source into the artefact."""
    build = component.build.script or (None if component.tree else _BUILD_WHEEL)
    steps = [["/steps/tree.py", component.tree, distribution, version or ""]] if component.tree else []
    steps += [["/steps/keep.py", path, place] for path, place in sorted(component.keep.items())]
    commands = [shlex.join(["python", "-B", *step]) for step in steps]
    if build:
        # In a subshell, so that the steps after it start where it did, whatever it changes.
        commands.insert(0, f"(\n{build.rstrip()}\n)" if steps else build)
    return "\n".join(commands)


def _environment(build: Build, archs: tuple[str, ...], version: str | None) -> dict[str, str]:
    """The variables that common build systems read the archs from, then the component's own."""
    usual = {"GPU_ARCHS": ";".join(archs), "PYTORCH_ROCM_ARCH": ";".join(archs), "HCC_AMDGPU_TARGET": ",".join(archs)}
    own = {
        name: fill(value, {"version": version or ""})
        for name, value in build.env.items()
        if version or "${version}" not in value
    }
    return dict(sorted(((usual if archs else {}) | own).items()))


def _patches(resolution: Resolution, name: str) -> _Patches:
    patches, series = _Patches(), []
    for number, patch in enumerate(resolution.cell.components[name].patches, 1):
        step = patch.model_dump(mode="json", exclude_defaults=True)
        identity: Any = step
        if patch.file:
            step, identity = {"file": f"{number}.patch", "name": patch.file.name}, file_sha256(patch.file)
            patches.files[step["file"]] = patch.file
            if patch.optional:
                step, identity = step | {"optional": True}, [identity, "optional"]
        elif patch.cherry_pick:
            patches.cherry_picks.append(fetch := resolution.fetch(cherry_pick_slot(name, patch.cherry_pick)))
            _, _, commit = fetch.arguments
            step, identity = {"cherry_pick": commit}, fetch.identity
        series.append(step)
        patches.identities.append(identity)
    if series:
        patches.files["series.json"] = json.dumps(series, indent=2, sort_keys=True) + "\n"
    return patches
