"""A component as an artefact: an image that holds its wheels."""

import json
import posixpath
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from imgbuild.digests import digest, file_sha256
from imgbuild.lock.requests import Input, inputs_of
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import Slot, cherry_pick_slot
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.component import Build, Component
from imgbuild.matrix.layers import fill
from imgbuild.plan.artefact import Artefact, Content, argument_for
from imgbuild.plan.kernels import generator_settings
from imgbuild.plan.packages import packages_of
from imgbuild.plan.rendering import render
from imgbuild.plan.steps import steps_key
from imgbuild.sources.base import DefaultHost, Fetch
from imgbuild.sources.folder.own_files import OwnFiles
from imgbuild.sources.folder.source import FolderSource
from imgbuild.sources.git import GitEntry

_BUILD_WHEEL = 'uv build --wheel --no-build-isolation --no-config --python "$(command -v python)" --out-dir "$WHEELS"'


@dataclass
class _Patches:
    identities: list[Any] = field(default_factory=list)  # for the key
    files: dict[str, Content] = field(default_factory=dict)  # for steps/patch.py
    cherry_picks: list[Fetch] = field(default_factory=list)
    picks: list[dict[str, str]] = field(default_factory=list)  # their steps in the series


def component_artefacts(
    resolution: Resolution,
    name: str,
    below: Mapping[str, Artefact],
    own: OwnFiles,
    shares: int,
    *,
    downloads_apart: bool,
) -> list[Artefact]:
    """Its downloads and its shares, where asked for, and then itself.

    `below` holds the build tools, and what its build needs.
    """
    component = resolution.cell.components[name]
    if component.wheel:
        return [_ready_wheel(name, resolution.fetch(Slot(name)), below["build-tools"])]
    build = component.build
    is_shared = shares > 1 and build.compiles != "nothing" and (build.compile_seconds or _batches(build))
    names = [f"{name}.share-{number}-of-{shares}" for number in range(1, shares + 1)] if is_shared else []
    *downloads, whole = _built_from_source(resolution, name, below, own, names, downloads_apart)
    parts = [_share(whole, share, number) for number, share in enumerate(names, 1)]
    return [*downloads, *parts, replace(whole, needs=(*whole.needs, *names))]


def _share(whole: Artefact, name: str, number: int) -> Artefact:
    """It holds entries of ccache and no wheel. Its stages and files are among the component's."""
    inputs = {whole.name: whole.key, "share": name}
    target = f"share{number}-{whole.name}"
    return Artefact(
        name,
        "share",
        inputs,
        "",
        target,
        whole.locked,
        whole.needs,
        hosts=whole.hosts,
        compiles=True,
        weight=whole.weight,
    )


def _ready_wheel(name: str, wheel: Fetch, tools: Artefact) -> Artefact:
    return Artefact(
        name=name,
        kind="component",
        inputs={"file": f"{wheel.identity} {wheel.filename}".strip()},
        stages=render("wheel", name=name, source=wheel),
        target=f"wheels-{name}",
        locked=wheel.locked and tools.locked,
        needs=(tools.name,),
        hosts=wheel.hosts,
    )


def _built_from_source(
    resolution: Resolution,
    name: str,
    below: Mapping[str, Artefact],
    own: OwnFiles,
    shares: list[str],
    downloads_apart: bool,
) -> list[Artefact]:
    cell = resolution.cell
    component, version = cell.components[name], resolution.metadata(name).version
    tools, siblings = below["build-tools"], [below[other] for other in resolution.needs.to_build(name)]
    source = resolution.fetch(Slot(name)) if Slot(name) in resolution.fetched else None
    folder, local_inputs = _folder(cell, name, own), _inputs_from_folders(cell, name, own)
    inputs = [_input(resolution, component, download) for download in inputs_of(cell, name)]
    packages, patches = packages_of(resolution, resolution.build_slot(name)), _patches(resolution, name)
    fetches = [*([source] if source else []), *(fetch for _, fetch in inputs), *patches.cherry_picks]

    files: dict[str, Content] = {**packages.under(f"components/{name}/requirements")}
    files |= {f"components/{name}/patches/{file}": content for file, content in patches.files.items()}
    files |= {f"components/{name}/source": folder} if folder else {}
    files |= {f"components/{name}/inputs/{input_name}": one for input_name, one in local_inputs.items()}
    origin = source.identity if source else folder.identity if folder else component.toolchain_path
    # A key covers the steps, but not where the source comes from or how many jobs and shares compile it.
    any_inputs = [("", fetch.from_anywhere) for _, fetch in inputs[:1]]
    steps = _stages(cell, name, source and source.from_anywhere, any_inputs, [], "${version}", memory_per_job=0)
    apart = f"{name}.downloads" if downloads_apart else None
    whole = Artefact(
        name=name,
        kind="component",
        inputs={
            "commit" if component.git else "source": " ".join(filter(None, [origin, version])),
            "patches": digest(patches.identities) if patches.identities else "none",
            "inputs": digest(
                [(input_name, fetch.identity, fetch.filename) for input_name, fetch in inputs]
                + [(input_name, one.identity, "") for input_name, one in local_inputs.items()]
            ),
            "build steps": steps_key(steps),
            **({"kernels": str(component.chosen_kernels)} if component.chosen_kernels else {}),
            "build requirements": packages.identity,
            "archs": " ".join(_archs(cell, component)) or "any",
            "toolchain": below["toolchain"].key,
            tools.name: tools.key,
            **{f"its copy of {sibling.name}": sibling.key for sibling in siblings},
        },
        stages=_stages(
            cell,
            name,
            source,
            inputs,
            siblings,
            version,
            memory_per_job=component.build.memory_per_job,
            shares=shares,
            downloads=apart,
            picks=patches.picks,
        ),
        target=f"wheels-{name}",
        fetch_target=f"prepare-{name}",
        locked=packages.locked
        and all(part.locked for part in (tools, *siblings))
        and all(one.locked for one in fetches),
        needs=(tools.name, *(sibling.name for sibling in siblings)),
        files=files,
        hosts=(
            *([DefaultHost.BASE_APT] if component.build.apt else []),
            *packages.hosts,
            *(host for fetch in fetches for host in fetch.hosts),
        ),
        compiles=component.build.compiles != "nothing",
        weight=component.build.weight,
        warnings=tuple(folder.warnings if folder else ()),
    )
    if not apart:
        return [whole]
    alone = _stages(cell, name, source, inputs, [], None, memory_per_job=0, downloads=apart, picks=patches.picks)
    fetched = {
        "sources": digest([(one.identity, one.filename) for one in fetches] + [input_name for input_name, _ in inputs]),
        "build requirements": packages.identity,
        "steps": steps_key(alone.partition(f" AS prepare-{name}\n")[0]),
        tools.name: tools.key,
    }
    is_locked = packages.locked and tools.locked and all(one.locked for one in fetches)
    downloads = Artefact(
        apart, "downloads", fetched, "", f"downloads-{name}", is_locked, (tools.name,), hosts=whole.hosts
    )
    return [downloads, replace(whole, needs=(*whole.needs, apart), hosts=())]


def _folder(cell: Cell, name: str, own: OwnFiles, exclude: tuple[str, ...] = ()) -> FolderSource | None:
    if not (component := cell.everything[name]).path:
        return None
    return FolderSource(component.path, exclude or component.exclude, own, is_checkout=name in cell.replaced)


def _inputs_from_folders(cell: Cell, name: str, own: OwnFiles) -> dict[str, FolderSource]:
    """Those that are another component's checkout, where --set has put a folder in its place."""
    stated = sorted(cell.components[name].inputs.items())
    found = {key: one.component and _folder(cell, one.component, own, one.exclude) for key, one in stated}
    return {key: folder for key, folder in found.items() if folder}


def checkout_arguments(cell: Cell, name: str) -> list[str] | None:
    """For steps/checkout.py, if the source needs it."""
    component, (repository, _) = cell.components[name], cell.upstream(name)
    origin = [repository] if repository and any(patch.cherry_pick for patch in component.patches) else []
    return origin if name in cell.replaced and (component.path or origin) else None


def _input(resolution: Resolution, component: Component, download: Input) -> tuple[str, Fetch]:
    stated, fetch = component.inputs[download.name], resolution.fetch(download.slot)
    exclude = stated.exclude or (resolution.cell.everything[stated.component].exclude if stated.component else ())
    flags = [f"--exclude={pattern}" for pattern in exclude]
    return download.name, replace(
        fetch, arguments=(*fetch.arguments, *flags), identity=" ".join([fetch.identity, *flags])
    )


def _archs(cell: Cell, component: Component) -> tuple[str, ...]:
    return cell.archs if component.build.compiles == "gpu" else ()


def _batches(build: Build) -> dict[str, Any] | None:
    return build.batches.model_dump() if build.batches and build.compiles == "gpu" else None


def _stages(
    cell: Cell,
    name: str,
    source: Fetch | None,
    inputs: list[tuple[str, Fetch]],
    siblings: list[Artefact],
    version: str | None,
    *,
    memory_per_job: float,
    shares: Sequence[str] = (),
    downloads: str | None = None,
    picks: Sequence[dict[str, str]] = (),
) -> str:
    """With `downloads`, the name of an artefact, all that needs the network comes first, in a stage of its own."""
    component = cell.components[name]
    archs = _archs(cell, component)
    return render(
        "component",
        name=name,
        component=component,
        source=source,
        inputs=inputs,
        local_inputs=list(_inputs_from_folders(cell, name, OwnFiles())),
        checkout=checkout_arguments(cell, name),
        siblings=siblings,
        apt_digest=digest(component.build.apt) if component.build.apt else "",
        archs=archs,
        script=_script(component, cell.distribution(name), version),
        memory_per_job=memory_per_job,
        generator=generator_settings(name, component),
        batches=_batches(component.build),
        downloads=downloads and argument_for(downloads),
        picks=picks,
        shares=[argument_for(share) for share in shares],
        env=_environment(component.build, archs, version),
    )


def shell_stages(resolution: Resolution, name: str, opened: str) -> str:
    """They follow the Dockerfile's own. `opened` must differ each time."""
    cell, version = resolution.cell, resolution.metadata(name).version
    component = cell.components[name]
    build, archs = component.build, _archs(cell, component)
    settings = {
        "folder": posixpath.normpath(f"/src/{build.folder}"),
        "script": _script(component, cell.distribution(name), version),
        "archs": archs,
        "memory_per_job": build.memory_per_job,
        "batches": _batches(build),
        "seconds": build.compile_seconds,
    }
    return render(
        "shell",
        name=name,
        siblings=resolution.needs.to_build(name),
        env=_environment(build, archs, version),
        settings=settings,
        compiles=build.compiles != "nothing",
        opened=opened,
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
            patches.cherry_picks.append(fetch := resolution.fetch(slot := cherry_pick_slot(name, patch.cherry_pick)))
            _, _, commit = fetch.arguments
            step, identity = {"cherry_pick": commit}, fetch.identity
            if isinstance(entry := resolution.entries.get(slot), GitEntry) and entry.start:
                step, identity = step | {"start": entry.start}, [identity, entry.start]
            patches.picks.append(step)
        series.append(step)
        patches.identities.append(identity)
    if series:
        patches.files["series.json"] = json.dumps(series, indent=2, sort_keys=True) + "\n"
    return patches
