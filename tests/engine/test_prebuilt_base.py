"""A prebuilt base with the flaws that released images have. It is a stand-in, made from the small toolchain."""

import uuid

import pytest

from imgbuild.engine.artefacts import local_reference
from support.cli import imgbuild
from support.rehearsal.apt import Deb, Signer, write_repository
from support.repositories import write_files
from support.services import docker, free_port

pytestmark = pytest.mark.slow

_FLAWED = """
FROM {tools}
RUN rm -rf /opt/build-tools /etc/apt/sources.list.d/* && printf '%s\\n' {sources} >/etc/apt/sources.list
COPY <<EOF /etc/apt/sources.list.d/team.sources
{paragraphs}
EOF
RUN cd /opt/venv/lib/*/site-packages && for name in nvidia_cuda_nvdisasm-13 twice-1 twice-2; do \\
      mkdir $name.dist-info; \\
      printf 'Name: %s\\nVersion: %s\\n' ${{name%-*}} ${{name#*-}} >$name.dist-info/METADATA; \\
    done
ENV PATH=/opt/venv/bin:/root/.cargo/bin:/usr/sbin:/usr/bin GPU_ARCHS="gfx942;gfx950"
"""
_PARAGRAPH = "Types: deb\nURIs: {}\nSuites: stable\nComponents: main\nTrusted: yes\n"
INHERITED = ("cuda-wheels", "duplicates", "path-access", "variables")


@pytest.fixture
def prebuilt(project, web):
    """Its apt sources are one that works and one that is gone, in each of apt's two formats."""
    key = project("build", "--only=build-tools").named("artefacts")["build-tools"]["key"]
    for name, depends in (("team-tool", "team-library"), ("team-library", "")):
        debs = [Deb(name, depends=depends, files={f"opt/{name}": ""})]
        write_repository(web.root / name, "stable", debs, origin="team")
    lines = (f"http://127.0.0.1:{free_port()}", f"{web.url}/team-tool")
    paragraphs = (f"{web.url}/gone", f"{web.url}/team-library")
    dockerfile = _FLAWED.format(
        tools=local_reference("build-tools", key),
        sources=" ".join(f"'deb [trusted=yes] {url} stable main'" for url in lines),
        paragraphs="\n".join(_PARAGRAPH.format(url) for url in paragraphs),
    )
    base = f"imgbuild-test/base:{uuid.uuid4().hex[:12]}"
    docker("buildx", "build", "--network=none", "--provenance=false", "--tag", base, "-", stdin=dockerfile)
    pins = project.toolchain["pins"] | {"base": base}
    project.toolchain = {"prebuilt": True, "rocm_torch": False, "pins": pins, "build_apt": ["ccache"]}
    yield
    docker("rmi", base)


@pytest.mark.usefixtures("prebuilt")
def test_its_faults_warn_and_the_stacks_own_fail(project, web, store, tag):
    built = project("build", "-t", tag, "--no-smoke").named("checks")
    assert not web.requests  # the base has every package, so apt did not run
    audited = imgbuild("audit", tag, "--json").named("checks")
    pushed = imgbuild("push", tag, "--to", store, "--json").named("checks")
    for name in INHERITED:
        assert (built[name]["status"], built[name]["detail"].startswith("from the base: ")) == ("warn", True)
        assert built[name] == audited[name] == pushed[name]

    project.stack["env"] = {"PATH": "/opt/venv/bin:/root/.cargo/bin:/root/bin:/usr/bin", "HF_TOKEN": "not a real one"}
    checks = project("build", "-t", tag, "--no-smoke", expect=1).named("checks")
    assert [checks[name]["status"] for name in INHERITED] == ["warn", "warn", "fail", "fail"]
    assert "warning: from the base: /root/.cargo/bin" in checks["path-access"]["detail"]


@pytest.mark.usefixtures("prebuilt")
def test_its_dead_apt_sources_are_passed_over_but_not_the_toolchains(project, web, tag, tmp_path):
    project.stack["apt"] = ["team-tool"]
    project("build", "-t", tag, "--no-smoke")
    docker("run", "--rm", "--network=none", tag, "test", "-f", "/opt/team-library")

    write_files(web.root, {"key": Signer(tmp_path / "gpg").public_key()})
    declared = {"url": f"{web.url}/declared", "suite": "stable", "key": f"{web.url}/key"}
    project.toolchain |= {"apt_repositories": {"declared": declared}, "apt": ["team-tool"]}
    run = project("build", "--only=toolchain", expect=None)
    assert (bool(run.code), run.json["error"]["place"]) == (True, "toolchain")
    assert "/declared" in run.json["error"]["cause"]
