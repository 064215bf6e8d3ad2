"""A released image that imgbuild did not build, from a real registry that mirrors its publisher's."""

import pytest

from support.cli import imgbuild
from support.projects import Project, built
from support.services import docker

pytestmark = pytest.mark.slow

REF = "rocm/pytorch-training:v25.9_gfx950"
# A stand-in for AMD's image: the small toolchain, with pip and a package that a shipped component describes.
STAND_IN = """
FROM {toolchain}
RUN python -m ensurepip && cd /opt/venv/lib/python3*/site-packages && touch torchaudio.py \\
 && mkdir torchaudio-1.5.dist-info \\
 && printf 'Metadata-Version: 2.1\\nName: torchaudio\\nVersion: 1.5\\n' >torchaudio-1.5.dist-info/METADATA
"""


@pytest.fixture(scope="module")
def pulled(registry, mirror, tmp_path_factory):
    if docker("images", "--quiet", REF):
        pytest.skip(f"the stand-in would replace this engine's {REF}")
    key = Project(tmp_path_factory.mktemp("base"))("build", "--only", "toolchain", env=mirror).named("artefacts")[
        "toolchain"
    ]["key"]
    remote = f"{registry}/hub/{REF}"
    dockerfile = STAND_IN.format(toolchain=f"imgbuild-artefact:toolchain-{key}")
    docker("buildx", "build", "--network=none", "--provenance=false", "--tag", remote, "-", stdin=dockerfile)
    docker("push", remote)
    docker("rmi", remote)
    yield imgbuild("pull", "pytorch-training:v25.9", "--arch", "MI355X", "--json", env=mirror)
    docker("rmi", REF)


def test_it_gets_its_publishers_name_and_warnings(pulled, registry):
    assert pulled.json["image"] == REF
    assert docker("images", "--quiet", REF)
    assert not docker("images", "--quiet", f"{registry}/hub/{REF}")
    assert "deprecated; its successor is primus" in pulled.stderr
    assert "its digest is not the catalogue's" in pulled.stderr


def test_a_tag_that_the_mirror_lacks(pulled, mirror):
    assert "there is no image" in imgbuild("pull", "primus:v26.4", env=mirror, expect=2).stderr


def test_audit_smoke_and_run_need_no_manifest(pulled):
    audit = imgbuild("audit", REF, "--arch", "gfx950", "--json")
    assert {"pip", "deb:coreutils"} <= audit.named("packages").keys()
    checks = imgbuild("smoke", REF, "--json").named("checks")
    assert checks["imports"] == {"name": "imports", "status": "pass", "detail": "torchaudio"}
    assert checks["versions"]["status"] == "not-run"
    assert "torchaudio 1.5" in checks["versions"]["detail"]
    assert imgbuild("run", REF, "--gpus", "none", "--", "python", "-c", "import torchaudio; print(42)").stdout == "42\n"


def test_it_can_be_the_base_of_a_stack(pulled, mirror, project, tag):
    project.toolchain = {"prebuilt": True, "rocm_torch": False, "pins": project.toolchain["pins"] | {"base": REF}}
    project.add("one")
    assert "one" in built(project("build", "-t", tag, env=mirror))
    assert pulled.json["digest"] in (project.folder / "imgbuild.lock").read_text()
    docker("run", "--rm", "--network=none", tag, "python", "-c", "import one, torchaudio")


def test_diff_finds_its_packages(pulled):
    changes = imgbuild("diff", "debian:forky", REF, "--json").json["changes"]
    assert [(one["old"], one["new"]) for one in changes if one["name"] == "torchaudio"] == [(None, "1.5")]
