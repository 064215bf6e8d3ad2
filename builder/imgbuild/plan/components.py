"""A component as an artefact: an image that holds its wheels."""

import json
import shlex
from pathlib import Path
from typing import Any

from imgbuild.digests import digest, file_sha256, folder_digest
from imgbuild.lock.requests import cherry_pick_slot, inputs_of
from imgbuild.lock.resolution import Resolution
from imgbuild.matrix.component import Build, Component
from imgbuild.matrix.layers import fill
from imgbuild.plan.artefact import BASE_APT, Artefact, steps_digest
from imgbuild.plan.packages import packages_of
from imgbuild.plan.rendering import render, without_comments
from imgbuild.plan.sources import Fetch, fetch_of

# A key covers the rendered steps, but not where the source comes from or how many jobs compile it.
_ANY_SOURCE = Fetch((), "", locked=True, urls=())
_BUILD_WHEEL = 'uv build --wheel --no-build-isolation --no-config --python "$(command -v python)" --out-dir "$WHEELS"'


def component_artefact(resolution: Resolution, name: str, toolchain: Artefact, tools: Artefact) -> Artefact:
    component = resolution.cell.components[name]
    source = fetch_of(resolution, name) if name in resolution.sources else None
    if component.wheel and source:
        stages = render("wheel", name=name, source=source)
        locked = source.locked and tools.locked
        return Artefact(
            name, {"file": source.identity}, stages, f"wheels-{name}", locked, (tools.name,), {}, source.urls, Build()
        )

    build, folder = component.build, f"components/{name}"
    archs = resolution.cell.archs if build.compiles == "gpu" else ()
    version = resolution.metadata(name).version
    packages = packages_of(resolution, resolution.build_slot(name))
    inputs = [(input_name, fetch_of(resolution, slot)) for input_name, slot, _ in inputs_of(resolution.cell, name)]
    patches, patch_files, picks = _patches(resolution, name)
    fetches = [*([source] if source else []), *(fetch for _, fetch in inputs), *picks]

    files: dict[str, str | Path] = {**packages.under(f"{folder}/requirements")}
    files |= {f"{folder}/patches/{file}": content for file, content in patch_files.items()}
    if component.path:
        files[f"{folder}/source"] = component.path
    origin = (
        source.identity if source else folder_digest(component.path) if component.path else component.toolchain_path
    )
    steps = ["compile.py", "launcher.sh"]
    steps += [step for step, is_used in (("tree.py", component.tree), ("keep.py", component.keep)) if is_used]
    keyed_stages = _stages(resolution, name, source and _ANY_SOURCE, [], "${version}", memory_per_job=0)
    return Artefact(
        name=name,
        inputs={
            "commit" if component.git else "source": f"{origin} {version}" if version else str(origin),
            "patches": digest([patches, steps_digest("patch.py")]) if patches else "none",
            "inputs": digest([(input_name, fetch.identity) for input_name, fetch in inputs]),
            "build steps": digest([without_comments(keyed_stages), steps_digest(*steps)]),
            "build requirements": packages.identity,
            "archs": " ".join(archs) or "any",
            "toolchain": toolchain.key,
        },
        stages=_stages(resolution, name, source, inputs, version, memory_per_job=build.memory_per_job),
        target=f"wheels-{name}",
        locked=tools.locked and packages.locked and all(fetch.locked for fetch in fetches),
        needs=(tools.name,),
        files=files,
        downloads_from=(*([BASE_APT] if build.apt else []), *packages.urls, *(u for f in fetches for u in f.urls)),
        build=build,
    )


def _stages(
    resolution: Resolution,
    name: str,
    source: Fetch | None,
    inputs: list[tuple[str, Fetch]],
    version: str | None,
    *,
    memory_per_job: float,
) -> str:
    cell = resolution.cell
    component = cell.components[name]
    archs = cell.archs if component.build.compiles == "gpu" else ()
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
    """What the common build systems read the archs from, then the component's own variables."""
    usual = {"GPU_ARCHS": ";".join(archs), "PYTORCH_ROCM_ARCH": ";".join(archs), "HCC_AMDGPU_TARGET": ",".join(archs)}
    own = {
        name: fill(value, {"version": version or ""})
        for name, value in build.env.items()
        if version or "${version}" not in value
    }
    return dict(sorted(((usual if archs else {}) | own).items()))


def _patches(resolution: Resolution, name: str) -> tuple[list[Any], dict[str, str | Path], list[Fetch]]:
    """What identifies each patch, the files for steps/patch.py, and the commits that it will fetch."""
    identities: list[Any] = []
    series: list[dict[str, Any]] = []
    files: dict[str, str | Path] = {}
    picks = []
    for number, patch in enumerate(resolution.cell.components[name].patches, 1):
        step = patch.model_dump(mode="json", exclude_defaults=True)
        identity: Any = step
        if patch.file:
            step, identity = {"file": f"{number}.patch", "name": patch.file.name}, file_sha256(patch.file)
            files[step["file"]] = patch.file
            if patch.optional:
                step, identity = step | {"optional": True}, [identity, "optional"]
        elif patch.cherry_pick:
            picks.append(fetch := fetch_of(resolution, cherry_pick_slot(name, patch.cherry_pick)))
            step, identity = {"cherry_pick": fetch.arguments[2]}, fetch.identity
        series.append(step)
        identities.append(identity)
    if series:
        files["series.json"] = json.dumps(series, indent=2, sort_keys=True) + "\n"
    return identities, files, picks
