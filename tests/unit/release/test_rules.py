"""Tags, links, records and a run's bookkeeping, without an engine."""

import json

import pytest

from imgbuild.ci.branches import followed_pins
from imgbuild.ci.run import ArtefactJob, CellJob, Run, RunPlan
from imgbuild.ci.summary import markdown, results_of
from imgbuild.errors import UsageError
from imgbuild.manifest import Manifest
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select
from imgbuild.network.site import Site
from imgbuild.release.changes import compare_link
from imgbuild.release.naming import is_immutable, release_tag
from imgbuild.release.promote import moving_tag
from imgbuild.release.records import Results
from support.repositories import Repository


def test_a_release_tag_reads_like_amds():
    versions = {"torch": "2.9.1.dev20251204+rocm7.0.2", "vllm": "0.20.2+rocm702", "triton": "3.5.1"}
    components = {name: {"pin": "any", "version": version} for name, version in versions.items()}
    facts = {
        "imgbuild": "1",
        "toolchain": "t",
        "archs": ["gfx950"],
        "rocm": "7.0.2",
        "python": "3.12",
        "rocm_torch": True,
    }
    tag = release_tag(Manifest(stack="verl", components=components, **facts), "a" * 32)
    assert tag == "verl_rocm7.0.2_py3.12_torch2.9.1_vllm0.20.2_gfx950_aaaaaaaaaaaa"
    longest = release_tag(Manifest(stack="x" * 200, components={}, **facts), "a" * 32)
    assert len(longest) == 128
    assert is_immutable(longest)


@pytest.mark.parametrize(
    ("tag", "message"),
    [
        ("verl_rocm7.0.2_gfx950_0123456789ab", "never moves"),
        (f"sha256-{'0' * 64}.audit", "never moves"),
        ("other/images:stable", "only within the image's repository"),
        ("a/b", "not a tag"),
    ],
)
def test_tags_that_promote_must_not_move(tag, message):
    with pytest.raises(UsageError, match=message):
        moving_tag(tag, "team/images:v1")


@pytest.mark.parametrize(
    ("repository", "link"),
    [
        ("https://me:secret@git.example/a/b.git", "https://git.example/a/b/compare/1...2"),
        ("https://gitlab.example/a/b", "https://gitlab.example/a/b/-/compare/1...2"),
        ("git://git.example/a/b", None),
    ],
)
def test_compare_links(repository, link):
    assert compare_link(repository, "1", "2") == link


def test_a_newer_record_is_refused():
    with pytest.raises(UsageError, match="upgrade imgbuild"):
        Results.parse('{"schema": 2, "checks": []}', place="somewhere")


def test_only_a_branch_is_followed(project, web):
    upstream = Repository(web, "upstream")
    commit = upstream.commit({"file": ""})
    for command in (("tag", "v1"), ("tag", "both"), ("branch", "both")):
        upstream.git(*command)
    for name, pin in {"a": "main", "b": "v1", "c": commit, "d": "both", "e": "pr/1"}.items():
        project.pin(name, pin, git=upstream.url)
    project.save()
    assert followed_pins(select(Definitions(project.folder / "matrix.yaml"), Choice("mine")), Site()) == ["a"]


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
    assert [job["id"] for job in run.jobs("images")] == ["b"]
    assert run.jobs("smoke") == []
    for step in ("build", "push", "pull", "smoke", "record", "promote"):
        (tmp_path / f"b.{step}.json").write_text(json.dumps({"schema": 1, "gpu_archs": ["gfx950"]}))
    assert [result.status for result in results_of(run)] == ["fail", "pass", "fail"]
    summary = markdown(results_of(run), [])
    assert "one-1: `build` left no report" in summary
    assert summary.count("```") == 4
