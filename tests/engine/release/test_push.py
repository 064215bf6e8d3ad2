"""push, promote and diff against a real registry. A GPU's result is a stand-in: a real CPU result, edited."""

import json
import uuid

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from imgbuild.checks import Check
from imgbuild.network.site import Site
from imgbuild.release.evidence import find_published, require_published
from imgbuild.reports.base import ChecksReport
from imgbuild.reports.releases import Overrides
from support.cli import imgbuild
from support.projects import Project, package
from support.repositories import Repository
from support.services import docker
from support.web import serving

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def builds(mirror, tmp_path_factory):
    """Two images for two archs. The second has a later commit, one more package and one more variable."""
    folder = tmp_path_factory.mktemp("builds")
    project = Project(folder / "project")
    project.stack |= {"archs": ["gfx942", "gfx950"], "required_checks": ["imports"]}
    with serving(folder / "www") as web:
        upstream = Repository(web, "one")
        found = []
        for number, changes in enumerate([{}, {"pip": ["six==1.17.0"], "env": {"ADDED": "yes"}}]):
            commit, tag = upstream.commit(package("one")), f"imgbuild-test/push:{uuid.uuid4().hex[:12]}"
            project.pin("one", commit, git=upstream.url)
            project.stack |= changes
            lock, reports = folder / f"{number}.lock", folder / f"reports-{number}"
            project("build", "--tag", tag, "--lock", lock, "--report-dir", reports, env=mirror)
            found.append({"tag": tag, "commit": commit, "lock": lock, "smoke": reports / "smoke.json"})
    assert not (project.folder / "imgbuild.lock").exists()
    yield found
    docker("rmi", *(build["tag"] for build in found))


@pytest.fixture(scope="module")
def repository(registry):
    return f"{registry}/{uuid.uuid4().hex[:8]}/images"


@pytest.fixture(scope="module")
def pushed(builds, repository):
    return imgbuild(
        "push", builds[0]["tag"], "--to", repository, "--smoke", builds[0]["smoke"], "--label", "team=rl", "--json"
    ).json


def test_the_tag_labels_and_provenance(pushed, repository):
    tag = pushed["image"].removeprefix(f"{repository}:")
    assert tag[:-12] == "mine_rocm7.0.2_py3.14_gfx942-gfx950_"
    published = require_published(pushed["image"], Site())
    labels = published.repository.image_config(published.image).labels
    assert (labels["org.opencontainers.image.version"], labels["team"]) == (tag, "rl")
    assert pushed["attached"] == ["sbom", "contents", "audit", "smoke-cpu"]
    assert pushed["provenance"] == ("containerd.snapshotter" in docker("info"))
    provenance = docker("buildx", "imagetools", "inspect", pushed["image"], "--format", "{{json .Provenance}}")
    assert ("SLSA" in provenance) == pushed["provenance"]


def test_the_sbom_is_valid_and_names_the_commit(pushed, builds):
    sbom = require_published(pushed["image"], Site()).document("sbom")
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(sbom.data.decode()) is None
    components = {part["name"]: part for part in json.loads(sbom.data)["components"]}
    assert components["one"]["pedigree"] == {"commits": [{"uid": builds[0]["commit"]}]}
    assert components["gcc"]["purl"].startswith("pkg:deb/debian/gcc@")


def test_other_bytes_with_the_same_key_change_nothing(pushed, builds, repository, tag):
    docker("buildx", "build", "--tag", tag, "-", stdin=f"FROM {builds[0]['tag']}\nENV OTHER=1")
    again = imgbuild("push", tag, "--to", repository, "--json").json
    assert (again["digest"], again["uploaded"], again["attached"]) == (pushed["digest"], False, [])
    assert "was changed after" in imgbuild("push", tag, "--to", f"{repository}-new", expect=2).stderr


def test_the_results_of_another_image_are_refused(builds, repository):
    refusal = imgbuild("push", builds[0]["tag"], "--to", repository, "--smoke", builds[1]["smoke"], expect=2)
    assert "results of another image" in refusal.stderr


def test_pull_refuses_a_release_that_lacks_the_arch_before_it_downloads(pushed):
    assert "no code for gfx90a" in imgbuild("pull", pushed["image"], "--arch", "MI250", expect=2).stderr
    assert not docker("images", "--quiet", pushed["image"])


def test_promote_weighs_each_arch_and_records_an_override(pushed, builds, repository, tmp_path):
    def add_stand_in(arch, status, *others):
        result = json.loads(builds[0]["smoke"].read_text())
        result |= {
            "gpu_archs": [arch],
            "checks": [{"name": "imports", "status": status, "detail": "stand-in"}, *others],
        }
        (tmp_path / "smoke.json").write_text(json.dumps(result))
        imgbuild("push", builds[0]["tag"], "--to", repository, "--smoke", tmp_path / "smoke.json")

    def refusal():
        cause = imgbuild("promote", pushed["image"], "--to", "stable", "--json", expect=1).json["error"]["cause"]
        return cause.removeprefix("stable was not moved: ")

    add_stand_in("gfx950", "pass")
    assert refusal() == "gfx942: smoke is not-run"
    add_stand_in("gfx942", "pass", {"name": "not-required", "status": "fail", "detail": "stand-in"})
    assert refusal() == "gfx942: smoke is fail"
    add_stand_in("gfx942", "not-run")
    assert refusal() == "gfx942: imports is not-run"
    assert find_published(f"{repository}:stable", Site()) is None

    assert imgbuild("promote", pushed["image"], "--to", "trial", "--override", "urgent", "--json").json["overridden"]
    published = require_published(f"{repository}:trial", Site())
    (override,) = published.record("overrides", Overrides).overrides
    assert (override.tag, override.reason, override.objections) == ("trial", "urgent", ["gfx942: imports is not-run"])

    add_stand_in("gfx942", "warn")  # as of a GPU without a name
    assert not imgbuild("promote", pushed["image"], "--to", f"{repository}:stable", "--json").json["overridden"]
    assert require_published(f"{repository}:stable", Site()).image.digest == pushed["digest"]

    published.attach("audit", ChecksReport(checks=[Check("gpu-code", "warn", "waived: stand-in")]))
    weighed = imgbuild("promote", pushed["image"], "--to", "stable", "--json").named("checks")
    assert weighed["audit"]["detail"] == "its stack waives the failure of gpu-code"
    published.attach("audit", ChecksReport(checks=[Check("gpu-code", "fail", "stand-in")]))
    assert refusal() == "audit is fail"


def test_diff_of_a_pushed_image_a_local_one_and_a_lock(pushed, builds):
    def changes(old, new):
        return {(one["kind"], one["name"]): one for one in imgbuild("diff", old, new, "--json").json["changes"]}

    found = changes(pushed["image"], builds[1]["tag"])
    assert found["commit", "one"]["compare"].endswith(f"/one/compare/{builds[0]['commit']}...{builds[1]['commit']}")
    assert (found["package", "six"]["old"], found["package", "six"]["new"]) == (None, "1.17.0")
    assert found["env", "ADDED"]["new"] == "yes"
    assert int(found["size", "bytes"]["new"]) > int(found["size", "bytes"]["old"])
    assert changes(pushed["image"], builds[0]["tag"]) == {}
    from_lock = changes(pushed["image"], builds[1]["lock"]).keys()
    assert from_lock == changes(builds[0]["lock"], builds[1]["lock"]).keys()
    assert from_lock == {("pin", "one"), ("commit", "one"), ("package", "six")}
