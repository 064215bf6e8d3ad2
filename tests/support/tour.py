"""Two nights of a small project, in which every command prints its document and leaves its files.

A release's own code played it to make tests/released/N/tour, and the tests play it with today's code. To record one:

    PYTHONPATH=RELEASE_CHECKOUT/builder:tests python -m support.tour tests/released/N/tour
"""

import json
import os
import re
import shutil
import sys
import tempfile
import uuid
from pathlib import Path
from urllib.request import Request, urlopen

from support import binaries, services
from support.cli import imgbuild
from support.projects import Project, compiling, package
from support.repositories import Repository, write_files
from support.web import serving

CELL = "mine-small-gfx950"
_MANIFEST_TYPES = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json"


class Tour:
    """Fills `out` with documents/NAME.json, the second night's folder run/, and the smoke reports."""

    def __init__(self, folder, web, registry, out):
        self.out = out
        self.images = f"{registry}/{uuid.uuid4().hex[:8]}/images"
        self._tag = f"imgbuild-test/tour:{uuid.uuid4().hex[:12]}"
        self._env = {"IMGBUILD_MIRRORS": f"docker.io/={registry}/hub/", "IMGBUILD_STORE": f"{self.images}-store"}
        self._upstream = Repository(web, "one")
        self._project = Project(folder)
        self._project.stack |= {"required_checks": ["imports"], "env": {"TEAM": "training"}}
        self._project.pin("one", "main", git=self._upstream.url, build=compiling())
        self._project.components["one"]["probes"] = {"self-test": {"module": "self_test", "args": ["one"]}}
        self._project.save()

    def play(self):
        try:
            self._night("first")
            self.image = self._night("second")
            self._other_commands()
        finally:
            pulled = services.docker("images", "--digests", "--format={{.Repository}}@{{.Digest}}", self.images)
            services.docker("rmi", self._tag, *pulled.split(), check=False)
        shutil.copytree(self._project.folder / "second", self.out / "run")

    def _night(self, run):
        """The steps of the nightly's workflows, with a new commit of the one component."""
        self._upstream.commit(package("one", code=f"def self_test(): return True  # {uuid.uuid4()}\n"))
        self._keep("ci-plan", "ci", "plan", run, "--images", self.images, "--channel=nightly", "--follow")
        build = ["build", "mine", "--arch=gfx950", f"--lock={run}/imgbuild.lock", "--locked"]
        for stage in ("toolchains", "tools", "components"):
            for job in self._jobs(run, stage):
                self._step(f"{run}/{job['id']}.build", *build, "--only", job["artefact"], "--require-push")
        self._step(f"{run}/{CELL}.build", *build, "--no-smoke", "--tag", self._tag)
        self._step(f"{run}/{CELL}.push", "push", self._tag, "--to", self.images)
        [job] = self._jobs(run, "smoke")
        self._step(f"{run}/{CELL}.pull", "pull", image := job["image"], "--arch=gfx950")
        self._step(f"{run}/{CELL}.smoke", "smoke", image, "--report-dir=reports")
        self._step(f"{run}/{CELL}.record", "push", image, "--to", self.images, "--smoke=reports/smoke.json")
        self._keep("promote-refused", "promote", image, "--to=stable", expect=1)
        self._step(f"{run}/{CELL}.promote", "promote", image, f"--to=nightly-{CELL}", "--override=no GPU")
        self._keep("ci-summary", "ci", "summary", run)
        for name in ("smoke.json", "smoke.xml"):
            shutil.copy(self._project.folder / "reports" / name, self.out)
        return image

    def _other_commands(self):
        library = binaries.library(binaries.bundle("gfx942", "gfx950"))
        write_files(self._project.folder, {"libkernels.so": library, "job.log": "No space left on device\n"})
        for name, command in {
            "list": "list",
            "lock": "lock mine",
            "check": "check mine",
            "plan": "plan mine",
            "plan-all": "plan --all",
            "render": "render mine -o rendered",
            "build": f"build mine --tag {self._tag}",
            "build-all": "build --all --only one",
            "audit-image": f"audit {self._tag}",
            "audit-file": "audit libkernels.so --arch gfx950",
            "diff-locks": "diff first/imgbuild.lock second/imgbuild.lock",
            "explain": "explain job.log",
            "prune": "prune --dry-run",
        }.items():
            self._keep(name, *command.split())
        self._keep("doctor", "doctor", expect=None)  # its exit code is the host's
        self._keep("audit-failed", "audit", "libkernels.so", "--arch=gfx90a", expect=1)
        self._keep("usage-error", "plan", "absent", expect=2)
        self._keep("build-unlocked", "build", "mine", "--locked", "--set=one=v2", expect=1)
        self._keep("build-all-failed", "build", "--all", "--locked", "--set=one=v2", expect=1)

    def _jobs(self, run, stage):
        listed = imgbuild("ci", "jobs", run, stage, cwd=self._project.folder)
        write_files(self.out, {f"documents/ci-jobs-{stage}.json": listed.stdout})
        return listed.json

    def _step(self, report, *args):
        write_files(self._project.folder, {f"{report}.json": self._document(*args)})

    def _keep(self, name, *args, **options):
        write_files(self.out, {f"documents/{name}.json": self._document(*args, **options)})

    def _document(self, *args, **options):
        return imgbuild(*args, "--json", cwd=self._project.folder, env=self._env, **options).stdout


def registry_answers(image):
    """What a registry holds of a pushed image but for its layers, by the path of each request."""
    host, repository, digest = re.fullmatch(r"([^/]+)/(.+)@(.+)", image).groups()

    def read(path):
        with urlopen(Request(f"http://{host}/v2/{repository}/{path}", headers={"Accept": _MANIFEST_TYPES})) as answer:
            return answer.read()

    answers = {f"manifests/{digest}": read(f"manifests/{digest}")}
    for tag in json.loads(read("tags/list"))["tags"]:
        if tag.startswith(digest.replace(":", "-")):
            answers[f"manifests/{tag}"] = manifest = read(f"manifests/{tag}")
            [layer] = json.loads(manifest)["layers"]
            answers[f"blobs/{layer['digest']}"] = read(f"blobs/{layer['digest']}")
    return answers


def command_line():
    """Each command's arguments and flags, as far as a script can depend on them."""
    from imgbuild.cli.main import cli

    def describe(command):
        parameters = {}
        for one in command["params"]:
            facts = {fact: one.get(fact) or None for fact in ("required", "multiple", "is_flag", "default", "nargs")}
            facts["choices"] = one["type"].get("choices")
            position = f"argument {sum(name.startswith('argument') for name in parameters) + 1}"
            for name in one["opts"] if one["param_type_name"] == "option" else [position]:
                parameters[name] = {fact: value for fact, value in facts.items() if value}
        return parameters | {name: describe(below) for name, below in command.get("commands", {}).items()}

    with cli.context_class(cli) as context:
        return json.loads(json.dumps(describe(cli.to_info_dict(context))))


def record(out):
    with (
        tempfile.TemporaryDirectory(prefix="tour-") as scratch,
        serving(Path(scratch, "www")) as web,
        services.registry() as registry,
    ):
        os.environ |= {"IMGBUILD_CACHE_DIR": f"{scratch}/cache", "IMGBUILD_CONFIG": os.devnull}
        tour = Tour(Path(scratch, "project"), web, registry, out)
        tour.play()
        answers = {path: content.decode() for path, content in registry_answers(tour.image).items()}
    for name, tree in {"registry.json": answers, "command-line.json": command_line()}.items():
        write_files(out, {name: json.dumps(tree, indent=1, sort_keys=True) + "\n"})


if __name__ == "__main__":
    record(Path(sys.argv[1]).absolute())
