"""A CI run's plan and bookkeeping."""

import json

from imgbuild.ci.planner import artefact_jobs, branch_pins
from imgbuild.ci.run import Run
from imgbuild.ci.summary import markdown, summarise
from imgbuild.lock.resolution import Resolution
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select
from imgbuild.reports.ci import ArtefactJob, CellJob, InCell, RunPlan
from support.graphs import artefacts_of
from support.released import sample
from support.repositories import Repository
from support.sources import access
from support.tour import CELL


def jobs_for(artefacts, in_store=()):
    jobs = artefact_jobs(artefacts, in_store, InCell(id="cell", stack="mine", toolchain="small", arch="gfx950"))
    return {job.artefact: (job.stage, [need.rpartition("-")[0] for need in job.needs]) for job in jobs}


def test_an_artefact_keeps_its_stage_whatever_the_store_has():
    artefacts = artefacts_of(one=1)
    del artefacts["image"]
    assert jobs_for(artefacts) == {
        "toolchain": ("toolchains", []),
        "build-tools": ("tools", ["toolchain"]),
        "one": ("components", ["build-tools"]),
    }
    assert jobs_for(artefacts, in_store=["toolchain", "build-tools"]) == {"one": ("components", [])}


def test_no_job_waits_for_one_of_its_own_stage():
    artefacts = artefacts_of(light=1, heavy=9, needs={"heavy": ["light"]})
    assert jobs_for(artefacts)["heavy"] == ("components", ["build-tools"])


def test_shares_have_a_stage_and_no_job_waits_for_them():
    artefacts = artefacts_of(one=1, shares=2, packages=True)
    del artefacts["image"]
    below = ["toolchain", "build-tools"]
    jobs = {"one.2": ("shares", []), "one": ("components", []), "packages": ("components", [])}
    assert jobs_for(artefacts, in_store=[*below, "one.1"]) == jobs
    assert jobs_for(artefacts, in_store=[*below, "one", "packages"]) == {}


def test_only_a_branch_is_followed(project, web):
    upstream = Repository(web, "upstream")
    commit = upstream.commit({"file": ""})
    for command in (("tag", "v1"), ("tag", "both"), ("branch", "both")):
        upstream.git(*command)
    for name, pin in {"a": "main", "b": "v1", "c": commit, "d": "both", "e": "pr/1"}.items():
        project.pin(name, pin, git=upstream.url)
    project.save()
    assert branch_pins(Resolution(select(Definitions(project.folder / "matrix.yaml"), Choice("mine"))), access()) == [
        "a"
    ]


def test_a_job_that_left_no_report_is_red_and_blocks_only_what_needs_it(tmp_path):
    where = {"stack": "mine", "toolchain": "small"}
    plan = RunPlan(
        channel="nightly",
        artefacts=[ArtefactJob(id="one-1", artefact="one", stage="components", arch="gfx942", **where)],
        cells=[
            CellJob(id="a", arch="gfx942", needs=["one-1"], artefacts=1, **where),
            CellJob(id="b", arch="gfx950", **where),
            CellJob(id="c", arch="gfx90a", error="```\n# upstream's text", **where),
        ],
        left_out=[],
    )
    (tmp_path / "plan.json").write_text(plan.model_dump_json())
    (tmp_path / "one-1.build.json").write_text("")
    run = Run(tmp_path)
    assert [job.id for job in run.jobs("images")] == ["b"]
    assert run.jobs("smoke") == []
    for step in ("build", "push", "pull", "smoke", "record", "promote"):
        (tmp_path / f"b.{step}.json").write_text(
            json.dumps(sample(f"run/{CELL}.{step}.json") | {"gpu_archs": ["gfx950"]})
        )
    assert [result.status for result in summarise(run).cells] == ["fail", "pass", "fail"]
    summary = markdown(summarise(run))
    assert "one-1: `build` left no report" in summary
    assert summary.count("```") == 4
