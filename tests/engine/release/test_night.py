"""Plays the workflow files in a fork, with a real registry, a real git server and two real engines."""

import itertools
import json
import re
import uuid

import pytest

from support.actions import WorkflowRun
from support.cli import REPOSITORY, imgbuild
from support.projects import compiling, package
from support.repositories import Repository
from support.services import docker, second_engine

pytestmark = pytest.mark.slow

STEADY = "steady-small-gfx950"


class Fork:
    """Its stack `mine` follows a branch of `upstream`. `steady` never changes, and `spare` is left out."""

    def __init__(self, project, web, registry, mirror, folder, *, base):
        self.upstream = Repository(web, "upstream")
        self.good_commit = self.upstream.commit(package("tracked") | {"kernel.c": "int kernel;\n"})
        plain = project.stack | {"pins": {}, "required_checks": ["versions"]}
        project.other_stacks = {"steady": plain, "spare": plain}
        project.stack = {"extends": base, "archs": ["gfx950"], "pins": {}}
        project.pin("tracked", "main", git=self.upstream.url, build=compiling("cc -c kernel.c"))
        project.save()
        self.origin = Repository(web, "fork")
        files = (project.folder / "matrix.yaml", REPOSITORY / ".gitignore")
        self.origin.commit({file.name: file.read_text() for file in files})
        self.cell = f"mine-{'debian-forky' if base == 'starter' else 'small'}-gfx950"
        self.variables = {"REGISTRY": f"{registry}/{uuid.uuid4().hex[:8]}", "STACKS": "mine steady"}
        self.images = f"{self.variables['REGISTRY']}/images"
        self.env = mirror
        self.folder = folder
        self._runs = itertools.count()

    def play(self, workflow, *, ref="main", engine=None):
        env = self.env | (engine.env if engine else {})
        run = WorkflowRun(self.origin.folder, self.folder / f"run-{next(self._runs)}", self.variables, env, ref)
        print(run.play(workflow).log)
        return run

    def pull(self, tag, **options):
        return imgbuild("pull", f"{self.images}:{tag}", "--arch", "gfx950", "--json", **options)


@pytest.fixture(params=["steady", pytest.param("starter", marks=pytest.mark.extended)])
def fork(request, project, web, registry, mirror, tmp_path):
    fork = Fork(project, web, registry, mirror, tmp_path, base=request.param)
    yield fork
    pulled = docker("images", "--digests", "--format", "{{.Tag}} {{.Digest}}", fork.images).split()
    names = [f"{fork.images}{'@' if ':' in version else ':'}{version}" for version in pulled if version != "<none>"]
    docker("rmi", *names, f"imgbuild-ci:{fork.cell}", f"imgbuild-ci:{STEADY}", check=False)


def test_three_nights_and_a_release(fork):
    digest = the_first_night_builds_pushes_and_proposes_its_lock(fork)
    with second_engine() as engine:
        a_second_engine_pulls_the_same_digest(fork, engine, digest)
        the_second_night_compiles_nothing(fork, engine, digest)
    a_run_on_another_branch_moves_no_nightly_tag(fork, digest)
    a_bad_commit_turns_only_its_cell_red(fork, digest)
    a_release_needs_a_gpu_result(fork, digest)


def test_a_night_compiles_a_component_in_shares_and_makes_up_for_a_lost_one(fork, project):
    sources = {f"part_{number}.c": f"int part_{uuid.uuid4().hex};" for number in range(6)}
    fork.upstream.commit(sources)
    third_share_dies = """case ${IMGBUILD_SCHEDULE:-} in *'"share": [3,'*) exit 1 ;; esac"""
    script = f'{third_share_dies}\nfor source in part_*.c; do cc -c "$source"; done'
    project.components["tracked"]["build"] = compiling(script, compile_seconds={"part_*": 1})
    project.save()
    fork.origin.commit({"matrix.yaml": (project.folder / "matrix.yaml").read_text()})
    fork.variables |= {"STACKS": "mine", "SHARES": "3"}
    night = fork.play("nightly")
    assert [name.rpartition("-")[0] for name in night.failed] == ["cells/shares/work/tracked.share-3-of-3"]
    [job] = (job for job in night.report("plan")["artefacts"] if job["artefact"] == "tracked")
    built = night.report(f"{job['id']}.build")["artefacts"]
    assert [one["status"] for one in built if ".share-" in one["name"]] == ["done", "done", "failed"]
    assert built[-1]["ccache"]["misses"] == 2
    assert night.results[f"promote/{fork.cell}"] == "success"


def the_first_night_builds_pushes_and_proposes_its_lock(fork):
    night = fork.play("nightly")
    assert night.failed == []
    # Two cells may need one artefact, and it still gets one job.
    jobs = [
        name.rpartition("/")[2] for name in night.results if re.match("cells/(toolchains|tools|components)/work/", name)
    ]
    assert sorted(jobs) == sorted({needed for cell in night.report("plan")["cells"] for needed in cell["needs"]})
    (tracked,) = (job for job in jobs if job.startswith("tracked-"))
    assert night.report(f"{tracked}.build")["artefacts"][-1]["action"] == "build"
    assert night.summary.count("🟡 passed without a GPU") == 2
    assert "- Not built: spare.\n- Not tested on a GPU: gfx950." in night.summary

    assert "imgbuild.lock" not in fork.origin.git("ls-tree", "main")
    assert fork.good_commit in fork.origin.git("show", "nightly-lock:imgbuild.lock")
    assert night.calls("gh pr create")
    fork.origin.git("merge", "nightly-lock")
    return night.report(f"{fork.cell}.push")["digest"]


def a_second_engine_pulls_the_same_digest(fork, engine, digest):
    run = fork.pull(f"nightly-{fork.cell.removesuffix('-gfx950')}", env=engine.env)
    assert ": pull complete" in run.stderr  # only an engine that lacks the layers has progress to show
    pulled = run.json
    assert pulled["digest"] == digest
    assert f"{fork.images}@{digest}" in docker(
        "inspect", "--format", "{{.RepoDigests}}", pulled["image"], env=engine.env
    )


def the_second_night_compiles_nothing(fork, engine, digest):
    """On an engine that has built nothing, so all of it comes from the store."""
    engine.copy_image("debian:forky")  # for `check --online`: no registry offers it to the tests
    night = fork.play("nightly", engine=engine)
    assert night.failed == []
    assert night.report("plan")["artefacts"] == []
    assert {artefact["action"] for artefact in night.report(f"{fork.cell}.build")["artefacts"]} == {"pull"}
    assert night.report(f"{fork.cell}.promote")["digest"] == digest
    assert f"Nothing has changed since `{fork.images}@{digest}`" in night.summary
    assert not night.calls("gh")


def a_run_on_another_branch_moves_no_nightly_tag(fork, digest):
    fork.upstream.commit(package("tracked"))
    run = fork.play("nightly", ref="experiment")
    assert run.failed == []
    assert fork.pull(f"trial-{fork.cell}").json["digest"] != digest
    assert fork.pull(f"nightly-{fork.cell}").json["digest"] == digest
    assert not run.calls("gh")


def a_bad_commit_turns_only_its_cell_red(fork, digest):
    bad_commit = fork.upstream.commit({"kernel.c": "int kernel = undeclared;\n"})
    night = fork.play("nightly")
    assert [name.rpartition("-")[0] or name for name in night.failed] == ["cells/components/work/tracked", "summary"]
    assert night.results[f"promote/{STEADY}"] == "success"
    assert night.summary.count("🔴 failed") == 1
    red = night.summary.partition("## 🔴 mine")[2].partition("\n## ")[0]
    assert "tracked: its build failed" in red
    assert "Cause (line " in red
    assert f"First bad commit: {bad_commit} change" in red
    assert f"/upstream/compare/{fork.good_commit}...{bad_commit}" in red
    assert not night.calls("gh")
    assert fork.pull(f"nightly-{fork.cell}").json["digest"] == digest


def a_release_needs_a_gpu_result(fork, digest):
    """The branch is still broken, and the release does not follow it."""
    image = f"{fork.images}@{digest}"
    refusal = imgbuild("promote", image, "--to", "stable", expect=1)
    assert "there is no result from a gfx950 GPU" in refusal.stdout

    fork.variables["STACKS"] = "mine"
    imgbuild("push", image, "--to", fork.images, "--smoke", stand_in_gpu_result(image, fork.folder))
    release = fork.play("release", ref="v1.0")
    assert release.failed == []
    assert release.report(f"{fork.cell}.promote")["overridden"] is False
    assert fork.pull(f"v1.0-{fork.cell}").json["digest"] == digest
    assert release.calls("cosign") == [f"cosign sign --yes {image}"]
    assert release.calls("gh release create v1.0")


def stand_in_gpu_result(image, folder):
    """What a gfx950 would report if every check passed."""
    manifest = json.loads(docker("run", "--rm", "--network=none", image, "cat", "/opt/imgbuild/manifest.json"))
    checks = [{"name": name, "status": "pass", "detail": "stand-in"} for name in manifest["required_checks"]]
    result = {
        "schema": 1,
        "image_id": docker("inspect", "--format", "{{.Id}}", image),
        "gpu_archs": ["gfx950"],
        "checks": checks,
    }
    (path := folder / "smoke.json").write_text(json.dumps(result))
    return path
