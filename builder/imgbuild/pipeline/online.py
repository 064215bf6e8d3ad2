"""`check --online`: is every source there, and does every patch apply? Changes no lock and builds nothing."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import requests

from imgbuild.checks import Check
from imgbuild.engine import registry
from imgbuild.engine.client import find_image
from imgbuild.errors import FailedError, ImgbuildError
from imgbuild.files import DOCKERFILES
from imgbuild.lock.downloads import find_on_index, open_url
from imgbuild.lock.format import GitEntry
from imgbuild.lock.git import git_environment, resolve_git
from imgbuild.lock.requests import GitWant, ImageWant, IndexWant, SourceWant, UrlWant, inputs_of
from imgbuild.lock.resolution import Resolution
from imgbuild.network.site import Site
from imgbuild.pipeline.secrets import step_environment
from imgbuild.plan.plan import make_plan, place
from imgbuild.plan.sources import fetch_of
from imgbuild.references import mirrored_reference, with_digest


def check_online(resolution: Resolution, site: Site) -> list[Check]:
    """Adds the commits that it resolves to `resolution`, so that the rules can then judge their versions."""
    cell = resolution.cell
    wants = dict(resolution.sources)
    for name, repository in cell.toolchain.apt_repositories.items():
        wants[f"apt/{name}"] = UrlWant(url=f"{repository.url.rstrip('/')}/dists/{repository.suite}/Release")
        wants[f"apt/{name}/key"] = UrlWant(url=repository.key)
    for name in cell.components.keys() - cell.built.keys():
        wants[name] = resolution.index_want(name)
    checks = {}
    for slot, want in sorted(wants.items()):
        try:
            checks[slot] = Check(f"source:{slot}", "pass", _probe(resolution, slot, want, site))
        except (ImgbuildError, requests.RequestException) as error:
            checks[slot] = Check(f"source:{slot}", "fail", site.redacted(" ".join(str(error).split())))
    for name, component in cell.built.items():
        if component.patches:
            absent = [slot for slot, check in checks.items() if slot.split("/")[0] == name and check.status == "fail"]
            if absent or component.toolchain_path:
                check = Check(f"patches:{name}", "not-run", "its source is not at hand")
            else:
                check = _try_patches(resolution, name, site)
            checks[check.name] = check
    return list(checks.values())


def _probe(resolution: Resolution, slot: str, want: SourceWant, site: Site) -> str:
    entry = resolution.entries.get(slot)
    match want:
        case GitWant():
            locked = entry.commit if isinstance(entry, GitEntry) else None
            found = resolution.entries[slot] = resolve_git(want, site, place="", commit=locked)
            return found.commit
        case ImageWant():
            base = resolution.base
            if (base is None or base.local) and find_image(want.reference):
                return "the engine has it"
            reference = with_digest(want.reference, base.digest) if base else want.reference
            if digest := registry.digest_of(mirrored_reference(reference, site)):
                return digest
            raise FailedError(f"there is no image {reference}")
        case IndexWant():
            return find_on_index(want, site, place="")[0].rsplit("/", 1)[-1]
        case _:
            with open_url(want.url, site, timeout=10) as response:
                response.raise_for_status()
            return want.url


def _try_patches(resolution: Resolution, name: str, site: Site) -> Check:
    """With the build's own steps, in a temporary folder."""
    component = resolution.cell.components[name]
    patch_inputs = {patch.input.split("/")[0] for patch in component.patches if patch.input}
    environment = {**os.environ, **step_environment(site), **git_environment(component.git or "", site)}
    with tempfile.TemporaryDirectory(prefix="imgbuild-") as scratch:
        own, source = Path(scratch, "components", name), Path(scratch, "components", name, "source")
        for path, content in make_plan(resolution).artefacts[name].files.items():
            place(content, Path(scratch, path))
        steps: list[tuple[str | Path, ...]] = []
        if name in resolution.sources:
            unpack = () if component.git else ("--unpack",)
            steps.append(("fetch.py", *fetch_of(resolution, name).arguments, *unpack, "--to", source))
        for input_name, slot, _ in inputs_of(resolution.cell, name):
            if input_name in patch_inputs:
                steps.append(("fetch.py", *fetch_of(resolution, slot).arguments, "--to", own / "inputs" / input_name))
        for program, *arguments in [*steps, ("patch.py", own / "patches/series.json", source)]:
            command = [sys.executable, "-B", DOCKERFILES / "steps" / program, *arguments]
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            if done.returncode:
                return Check(f"patches:{name}", "fail", site.redacted(" ".join(done.stderr.split())[-600:]))
    total = len(component.patches)
    applied = sum(line.startswith("patched: ") for line in done.stdout.splitlines())
    detail = f"all {total} apply" if applied == total else f"{applied} of {total} apply, and the others are optional"
    return Check(f"patches:{name}", "pass", detail)
