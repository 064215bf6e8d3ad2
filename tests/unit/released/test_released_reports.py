"""The first release's command line, and the reports and evidence that it left."""

import json
import shutil

import pytest

from imgbuild.network.site import load_site
from imgbuild.release.evidence import require_published
from imgbuild.reports.base import CellsReport, ChecksReport, Report
from imgbuild.reports.build import BuildReport, PruneReport
from imgbuild.reports.ci import RunPlan, SummaryReport
from imgbuild.reports.images import AuditReport, ExplainReport, SmokeReport, SmokeResults
from imgbuild.reports.matrix import LockReport, PlanReport, RenderReport
from imgbuild.reports.releases import Contents, DiffReport, ListReport, Overrides, PromoteReport, PullReport, PushReport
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


READERS = {
    "documents/audit-*": AuditReport,
    "documents/build-all*": CellsReport[BuildReport],
    "documents/build.json": BuildReport,
    "documents/build-unlocked.json": BuildReport,
    "documents/check.json": ChecksReport,
    "documents/ci-plan.json": RunPlan,
    "documents/ci-summary.json": SummaryReport,
    "documents/diff-*": DiffReport,
    "documents/doctor.json": ChecksReport,
    "documents/explain.json": ExplainReport,
    "documents/list.json": ListReport,
    "documents/lock.json": LockReport,
    "documents/plan.json": PlanReport,
    "documents/plan-all.json": CellsReport[PlanReport],
    "documents/promote-*": PromoteReport,
    "documents/prune.json": PruneReport,
    "documents/render.json": RenderReport,
    "documents/usage-error.json": Report,
    "run/plan.json": RunPlan,
    "run/*.build.json": BuildReport,
    "run/*.promote.json": PromoteReport,
    "run/*.pull.json": PullReport,
    "run/*.push.json": PushReport,
    "run/*.record.json": PushReport,
    "run/*.smoke.json": SmokeReport,
    "smoke.json": SmokeResults,
}
EVIDENCE = {"audit": ChecksReport, "contents": Contents, "overrides": Overrides, "smoke-cpu": SmokeResults}


def lost_in_a_round_trip(model, text):
    return lost(json.loads(text), json.loads(model.parse(text, place="the sample").to_json()))


@pytest.mark.parametrize("pattern", READERS)
def test_a_document_is_read_whole_by_its_model(pattern):
    losses = [lost_in_a_round_trip(READERS[pattern], path.read_text()) for path in TOUR.glob(pattern)]
    assert losses
    assert not any(losses), losses


@pytest.mark.parametrize("kind", EVIDENCE)
def test_evidence_is_read_whole_by_its_model(image, kind):
    document = require_published(image, load_site({})).document(kind)
    assert lost_in_a_round_trip(EVIDENCE[kind], document.data) == []
