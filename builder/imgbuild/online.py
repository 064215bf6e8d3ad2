"""`check --online`: is every source there, and does every patch apply? Changes no lock and builds nothing."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from imgbuild.checks import Check
from imgbuild.errors import ImgbuildError
from imgbuild.files import DOCKERFILES
from imgbuild.lock.requests import inputs_of
from imgbuild.lock.resolution import Resolution
from imgbuild.lock.slots import Slot
from imgbuild.network.site import Site
from imgbuild.plan.components import checkout_arguments
from imgbuild.plan.context import write_context
from imgbuild.plan.plan import make_plan
from imgbuild.sources.base import Access, Source
from imgbuild.sources.clone import git_environment
from imgbuild.sources.file import FileSource
from imgbuild.sources.secrets import step_environment


def check_online(resolution: Resolution, access: Access) -> list[Check]:
    """Adds the commits that it resolves to `resolution`, so that the rules can then judge their versions."""
    cell = resolution.cell
    probed = {slot: _probe(resolution, slot, source, access) for slot, source in _sources(resolution)}
    checks = list(probed.values())
    for name, component in cell.built.items():
        if component.patches:
            is_absent = any(slot.owner == name and check.status == "fail" for slot, check in probed.items())
            if is_absent or component.toolchain_path:
                checks.append(Check(f"patches:{name}", "not-run", "its source is not at hand"))
            else:
                checks.append(_try_patches(resolution, name, access.site))
    return checks


def _sources(resolution: Resolution) -> list[tuple[Slot, Source]]:
    """Those of the lock, the toolchain's apt repositories, and the components that come from the index."""
    cell, sources = resolution.cell, dict(resolution.sources)
    for name, repository in cell.toolchain.apt_repositories.items():
        sources[Slot("apt", name)] = FileSource(url=f"{repository.url.rstrip('/')}/dists/{repository.suite}/Release")
        sources[Slot("apt", f"{name}/key")] = FileSource(url=repository.key)
    for name in cell.components.keys() - cell.built.keys():
        sources[Slot(name)] = resolution.index_source(name)
    return sorted(sources.items(), key=lambda pair: str(pair[0]))


def _probe(resolution: Resolution, slot: Slot, source: Source, access: Access) -> Check:
    try:
        detail, entry = source.probe(access, resolution.entries.get(slot))
    except ImgbuildError as error:
        return Check(f"source:{slot}", "fail", access.site.redacted(" ".join(str(error).split())))
    if entry:
        resolution.entries[slot] = entry
    return Check(f"source:{slot}", "pass", detail)


def _try_patches(resolution: Resolution, name: str, site: Site) -> Check:
    """Fetches and patches the source in a temporary folder, with the build's own steps."""
    component = resolution.cell.components[name]
    patch_inputs = {patch.input.split("/")[0] for patch in component.patches if patch.input}
    environment = {**os.environ, **step_environment(site), **git_environment(component.git or "", site)}
    environment["GIT_LFS_SKIP_SMUDGE"] = "1"
    with tempfile.TemporaryDirectory(prefix="imgbuild-") as scratch:
        own, source = Path(scratch, "components", name), Path(scratch, "components", name, "source")
        write_context(make_plan(resolution).artefacts[name].files, Path(scratch))
        steps: list[tuple[str | Path, ...]] = []
        if Slot(name) in resolution.fetched:
            unpack = () if component.git else ("--unpack",)
            steps.append(("fetch.py", *resolution.fetch(Slot(name)).arguments, *unpack, "--to", source))
        if (origin := checkout_arguments(resolution.cell, name)) is not None:
            steps.append(("checkout.py", source, *origin))
        for input_name, slot, _ in inputs_of(resolution.cell, name):
            if input_name in patch_inputs:
                steps.append(("fetch.py", *resolution.fetch(slot).arguments, "--to", own / "inputs" / input_name))
        for program, *arguments in [*steps, ("patch.py", own / "patches/series.json", source)]:
            command = [sys.executable, "-B", DOCKERFILES / "steps" / program, *arguments]
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            if done.returncode:
                return Check(f"patches:{name}", "fail", site.redacted(" ".join(done.stderr.split())[-600:]))
    total = len(component.patches)
    applied = sum(line.startswith("patched: ") for line in done.stdout.splitlines())
    detail = f"all {total} apply" if applied == total else f"{applied} of {total} apply, and the others are optional"
    return Check(f"patches:{name}", "pass", detail)
