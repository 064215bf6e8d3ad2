"""A stack's fragment of Dockerfile and its own tests, on a real engine."""

import json
import os
import subprocess
import uuid
from pathlib import Path

import pytest

from support.cli import imgbuild
from support.projects import built, compiling, package
from support.repositories import write_files
from support.services import docker
from support.web import serving

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_toolchain")]

FRAGMENT = """\
RUN useradd --create-home \\
    # a comment within
    trainer
COPY --chown=trainer ["start.sh", "a b.conf", "/opt/team/"]
COPY <<EOF /opt/team/inline
# text
EOF
USER trainer
WORKDIR /home/trainer
RUN <<EOF
#!/usr/bin/env python
open("made-by-python", "w")
EOF
RUN ["touch", "made by exec"]
ENV TEAM=training PATH=/home/trainer/.local/bin:$PATH
LABEL team=training
ENTRYPOINT ["/opt/team/start.sh"]
"""


def last_layer(project, text, files=()):
    write_files(project.folder, {"last/team.Dockerfile": text, **dict(files)})
    project.stack["dockerfile"] = "last/team.Dockerfile"


def as_trainer(project):
    last_layer(project, FRAGMENT, {"last/start.sh": '#!/bin/sh\necho "started with [$*]"\n', "last/a b.conf": "one"})
    (project.folder / "last/start.sh").chmod(0o755)


def test_it_is_applied_last_and_is_tested_edited_pushed_and_rendered(project, tag, registry, tmp_path):
    project.add("one", build=compiling())
    as_trainer(project)
    checks = project("build", "--tag", tag).named("checks")
    assert (checks["imports"]["status"], checks["manifest-versions"]["status"]) == ("pass", "pass")
    assert docker("run", "--rm", tag).strip() == "started with []"
    inside = docker(
        "run", "--rm", "--entrypoint=sh", tag, "-c", "id -un; ls; cat /opt/team/inline; ls -d /steps /run/apt* || :"
    )
    assert inside.splitlines() == ["trainer", "made by exec", "made-by-python", "# text"]
    run = imgbuild("run", tag, "--", "x", env={"HF_HOME": str(tmp_path)})
    assert (run.stdout, "runs as trainer with uid 1000" in run.stderr) == ("started with [x]\n", os.getuid() != 1000)

    write_files(project.folder, {"last/a b.conf": "two"})
    again = project("build", "--tag", tag, "--no-smoke")
    assert (built(again), again.json["assembly"]["reason"]) == ([], "last layer changed")
    assert docker("run", "--rm", "--entrypoint=cat", tag, "/opt/team/a b.conf") == "two"
    assert imgbuild("push", tag, "--to", f"{registry}/{uuid.uuid4().hex}", "--json").json["uploaded"]
    subprocess.run(["docker", "build", "--tag", tag, "-"], input=f"FROM {tag}\nENV MORE=1", text=True, check=True)
    assert "was changed after" in imgbuild("push", tag, "--to", f"{registry}/{uuid.uuid4().hex}", expect=2).stderr

    project("render", "-o", "out")
    secret = [f"--secret=id=ca,src={bundle}" for bundle in [os.environ.get("IMGBUILD_CA_BUNDLE")] if bundle]
    docker("build", "--network=host", *secret, "--tag", tag, project.folder / "out")
    assert docker("run", "--rm", tag).strip() == "started with []"


@pytest.mark.parametrize(
    ("line", "words"),
    [("RUN echo it broke \\\n  && false", "it broke"), ("ENV LONELY", "ENV"), ("RUN --no-such true", "no-such")],
)
def test_what_buildkit_refuses_is_told_by_the_fragments_line(project, tag, line, words):
    last_layer(project, f"# ours\nRUN true\n{line}\n")
    error = project("build", "--tag", tag, expect=1).json["error"]
    assert (error["place"], words in error["cause"]) == (f"{project.folder}/last/team.Dockerfile:3", True)


@pytest.fixture
def apt(tmp_path):
    with serving(tmp_path / "apt") as server:
        yield server


def test_site_settings_reach_apt_and_any_user_and_stay_out_of_the_image(project, tag, web, apt, tmp_path):
    write_files(web.root, {"file": "served"})
    write_files(apt.root, {"Packages": "Package: team-tool\nVersion: 1\nArchitecture: all\n"})
    web.login = apt.login = ("me", "hunter2")
    web.use_tls(certificate := tmp_path / "web.pem")
    public = os.environ.get("IMGBUILD_CA_BUNDLE", "/etc/ssl/certs/ca-certificates.crt")
    netrc = "machine 127.0.0.1 login me password hunter2\n"
    write_files(tmp_path, {"netrc": netrc, "ca.pem": certificate.read_text() + Path(public).read_text()})
    lines = [
        "RUN echo 'deb [trusted=yes] http://apt.example.invalid/ ./' >/etc/apt/sources.list.d/team.list",
        "RUN apt-get update",
        "RUN apt-cache show team-tool >/shown && apt-get install -y --no-install-recommends ed",
        "RUN env >/etc/environment",
        "USER nobody",
        f"""RUN python -c 'from pip._vendor import requests; print(requests.get("{web.url}/file").text)' >/tmp/got""",
    ]
    last_layer(project, "\n".join(lines))
    site = ["--netrc", tmp_path / "netrc", "--ca-bundle", tmp_path / "ca.pem", "--network=host"]
    project("build", "--tag", tag, "--no-smoke", *site, f"--mirror=http://apt.example.invalid/={apt.url}/")
    found = docker(
        "run", "--rm", "--user=0", tag, "sh", "-c", "cat /tmp/got; head -1 /shown; which ed; ls -A /var/lib/apt/lists"
    )
    assert [line for line in found.splitlines() if line not in ("partial", "lock", "auxfiles")] == [
        "served",
        "Package: team-tool",
        "/usr/bin/ed",
    ]
    search = "grep -rlsF hunter2 /etc /root /run /tmp /var /opt/imgbuild; env"
    assert "hunter2" not in docker("run", "--rm", "--user=0", tag, "sh", "-c", search) + docker(
        "history", "--no-trunc", tag
    )


def test_an_early_failure_that_it_mends_does_not_stop_the_build(project, tag):
    project.add("needy", package("needy", code=f"import os; os.environ['TEAM']  # {uuid.uuid4()}"))
    project.add("slow", build=compiling())
    last_layer(project, "ENV OTHER=1")
    assert "nothing more is compiled" in project("build", "--tag", tag, expect=1).stderr
    last_layer(project, "ENV TEAM=1")
    assert built(project("build", "--tag", tag)) == ["slow"]


SCRIPTS = {
    "checks/json.py": "import getpass, json, os, sys\r\n"
    "print(json.dumps([getpass.getuser(), os.getcwd(), *sys.argv[1:]]))\r\n",
    "fails.sh": "\ufeffseq 1000\necho 'the last word' >&2\n[[ 1 = 1 ]] && exit 3\n",
    "hangs": "#!/usr/bin/env python\nimport time\nprint('waiting', flush=True)\ntime.sleep(600)\n",
    "tests/test_team.py": "def test_user(host): assert host.check_output('id -un') == 'trainer'\n",
}


def test_own_tests_gate_the_tag_and_scripts_travel_with_the_image(project, tag, tmp_path):
    as_trainer(project)
    write_files(project.folder, SCRIPTS)
    project.stack["probes"] = {
        "json": {"script": "checks/json.py", "args": ["a b"]},
        "fails": {"script": "fails.sh"},
        "hangs": {"script": "hangs", "timeout": 2},
        "on-gpu": {"script": "fails.sh", "gpus": 99},
    }
    project.stack["required_checks"] = ["json"]
    failed = project("build", "--tag", tag, expect=1)
    checks = imgbuild("smoke", failed.json["image_id"], "--json", cwd=tmp_path, expect=1).named("checks")
    assert (checks["json"]["status"], checks["json"]["detail"]) == ("pass", '["trainer", "/home/trainer", "a b"]')
    assert checks["fails"]["detail"].startswith("ended with exit code 3.")
    assert checks["fails"]["detail"].endswith("\n1000\nthe last word")
    assert checks["hangs"]["detail"].startswith("did not end within 2 s")
    assert checks["hangs"]["detail"].endswith("\nwaiting")
    assert checks["on-gpu"]["status"] == "not-run"

    project.stack["probes"] = {"json": {"script": "checks/json.py"}}
    write_files(project.folder, {"tests/test_more.py": "def test_file(host): assert host.file('/absent').exists\n"})
    error = project("build", "--tag", tag, "--tests=tests", expect=1).json["error"]
    assert error["cause"] == "the image failed test_more.py::test_file, so no tag was moved"
    assert not docker("images", "--quiet", tag)
    (project.folder / "tests/test_more.py").unlink()
    assert project("build", "--tag", tag, "--tests=tests", "--report-dir=reports").json["image"] == tag
    reported = json.loads((project.folder / "reports/smoke.json").read_text())["checks"]
    assert reported[-1] == {"name": "test_team.py::test_user", "status": "pass", "detail": "passed"}
    assert 'name="test_user"' in (project.folder / "reports/smoke.xml").read_text()
