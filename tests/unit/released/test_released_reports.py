"""The first release's command line, and the reports and evidence that it left."""

import json
import shutil

import pytest

from support.matrices import in_process
from support.released import TOUR, lost, sample
from support.repositories import write_files
from support.tour import CELL, command_line


def test_every_command_and_flag_is_still_taken():
    assert lost(sample("command-line.json"), command_line()) == []


def test_no_command_requires_more_than_it_did():
    def required(tree):
        return {
            (name, *below) for name, facts in tree.items() if isinstance(facts, dict) for below in required(facts)
        } | ({()} if tree.get("required") else set())

    released = sample("command-line.json")
    assert {path for path in required(command_line()) if path[0] in released} == required(released)


def test_a_ci_run_is_read_to_the_same_summary_and_jobs(tmp_path):
    assert lost(sample("documents/ci-summary.json"), in_process("ci", "summary", TOUR / "run", "--json").json) == []
    shutil.copytree(TOUR / "run", tmp_path, dirs_exist_ok=True)
    for stage in ("components", "smoke"):
        assert lost(sample(f"documents/ci-jobs-{stage}.json"), in_process("ci", "jobs", tmp_path, stage).json) == []


@pytest.fixture
def image(web, tmp_path, monkeypatch):
    """The pushed image, on a server that gives the answers which its registry gave."""
    write_files(web.root / "v2/images", sample("registry.json"))
    web.use_tls(tmp_path / "ca.pem")
    monkeypatch.setenv("IMGBUILD_CA_BUNDLE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    return f"{web.url.removeprefix('https://')}/images@{sample(f'run/{CELL}.push.json')['digest']}"


def test_the_evidence_is_weighed_as_it_was(image):
    weighed = in_process("promote", image, "--to=stable", "--json", expect=1).json
    assert lost(sample("documents/promote-refused.json"), weighed) == []


def test_a_pushed_image_equals_the_lock_that_it_was_built_from(image):
    assert in_process("diff", image, TOUR / "run/imgbuild.lock", "--json").json["changes"] == []


@pytest.mark.parametrize(
    ("today", "values", "missing"),
    [
        ({"size": 2, "checks": [{"name": "new"}, {"name": "a", "status": "pass", "new": 1}]}, False, []),
        ({"size": 2, "checks": [{"name": "a", "status": "pass"}]}, True, ["/size"]),
        ({"size": "1", "checks": [{"name": "a"}]}, False, ["/size", "/checks/a/status"]),
        ({"checks": [{"name": "b", "status": "pass"}]}, False, ["/size", "/checks/a"]),
    ],
)
def test_a_loss_would_be_noticed(today, values, missing):
    assert lost(json.loads('{"size": 1, "checks": [{"name": "a", "status": "pass"}]}'), today, values=values) == missing
