"""Real repositories and a real index, which the tests serve."""

import json
import os
import shutil
import signal
import subprocess
import uuid

import pytest

from imgbuild.network.site import Site
from imgbuild.sources.uv import index_url
from support.cli import IMGBUILD, imgbuild
from support.packages import Index
from support.projects import compiling, package
from support.repositories import Repository, write_files
from support.services import docker, wait_until

BROKEN = {"kernel.c": "int kernel = undeclared;\n"}


class History:
    """A stack that follows a branch. Its lock at the first commit is good.lock."""

    def __init__(self, project, web, folder):
        self.project, self.repository = project, Repository(web, "thing")
        self.index = Index(web)
        self.index.pass_on(["packaging", "setuptools", "uv", "wheel"], index_url(Site()))
        self.env = {"IMGBUILD_INDEX_URL": self.index.url, "UV_CACHE_DIR": str(folder / "uv")}
        self.repository.commit(package("thing") | {"kernel.c": f"int kernel_{uuid.uuid4().hex};\n"})
        project.pin("thing", "main", git=self.repository.url, build=compiling("cc -c kernel.c"))

    def commit(self, files=None, count=1):
        return [self.repository.commit(files or {"notes": uuid.uuid4().hex}) for _ in range(count)][-1]

    def publish(self, name, version, code="", requires=()):
        self.index.add(
            name, version, requires, files={f"{name}/__init__.py": f"V = {version}  # {uuid.uuid4()}\n{code}"}
        )

    def lock(self, name, *moving):
        self.project("lock", *(f"--update={one}" for one in moving), env=self.env)
        shutil.copy(self.project.folder / "imgbuild.lock", self.project.folder / f"{name}.lock")

    def bisect(self, *flags, sides=("good.lock", "bad.lock"), **options):
        return imgbuild("bisect", *sides, "--json", *flags, cwd=self.project.folder, env=self.env, **options)


@pytest.fixture
def history(project, web, tmp_path):
    return History(project, web, tmp_path)


def verdicts(report):
    return [trial["verdict"] for trial in report["trials"]]


def test_a_broken_build_is_traced_through_a_merge_and_nothing_of_the_users_moves(history):
    history.lock("good")
    git = history.repository.git
    git("checkout", "-b", "side")
    before, culprit, _ = history.commit({"side": "1"}), history.commit(BROKEN), history.commit({"side": "2"})
    git("checkout", "main")
    history.commit(count=3)
    git("merge", "--no-ff", "side")
    history.commit()
    history.lock("bad", "thing")
    lock, tags = (history.project.folder / "imgbuild.lock").read_bytes(), docker("images", "--quiet", "imgbuild/*")

    found = (run := history.bisect()).json
    assert (found["component"], found["commit"], found["subject"]) == ("thing", culprit, "change")
    assert (found["link"].endswith(f"/thing/commit/{culprit}"), found["finding"]["kind"]) == (True, "compile")
    assert f"add this to the stack: pins: {{thing: {before}}}" in run.stderr
    assert (found["builds"] <= 2 + 3, found["ccache_hits"] > 0) == (True, True)
    assert (lock, tags) == (
        (history.project.folder / "imgbuild.lock").read_bytes(),
        docker("images", "--quiet", "imgbuild/*"),
    )


@pytest.mark.slow
def test_a_commit_that_fails_for_another_reason_leaves_a_range(history):
    history.lock("good")
    last_good = history.commit(count=2)
    unbuildable = history.commit({"kernel.c": "int kernel = ;\n"})
    culprit = history.commit({"kernel.c": "int kernel;\n", "thing.py": "import gone\n"})
    history.commit(count=2)
    history.lock("bad", "thing")
    found = history.bisect().json
    assert (found["test"], found["commit"], found["range"]) == ("the check imports", None, [unbuildable, culprit])
    assert (found["pin"], "skip" in verdicts(found)) == (f"pins: {{thing: {last_good}}}", True)


@pytest.mark.slow
def test_a_package_is_blamed_among_others_that_moved_with_it_and_an_image_is_a_side(history, tag):
    for name in ("alpha", "beta", "core", "gamma"):
        history.publish(name, "1.0", requires=["core==1.0"] * (name == "alpha"))
    history.project.stack["pip"] = ["alpha", "beta==1.0", "gamma"]
    history.commit({"thing.py": "import alpha, beta, gamma\n"})
    history.lock("good")
    for name in ("alpha", "beta", "core", "gamma"):
        history.publish(name, "2.0", "import gone" * (name == "beta"), ["core==2.0"] * (name == "alpha"))
    history.project("build", "--locked", "--tag", tag, env=history.env)
    history.project.stack["pip"] = ["alpha", "beta==2.0", "gamma"]
    history.commit()
    history.lock("bad", "thing", "alpha", "core", "gamma")
    found = history.bisect("--check=imports", sides=(tag, "bad.lock")).json
    assert (found["kind"], found["component"], found["old"], found["new"]) == ("package", "beta", "1.0", "2.0")
    assert (found["commit"], found["together_with"], found["pin"]) == (None, [], "pip: [beta==1.0]")


@pytest.mark.slow
def test_two_changes_that_fail_only_together_by_a_command_in_the_image(history):
    history.publish("lib", "1.0")
    history.project.stack["pip"] = ["lib"]
    history.lock("good")
    history.commit()
    culprit = history.commit({"thing.py": "import lib\nassert lib.V < 2\n"})
    history.commit()
    history.publish("lib", "2.0")
    history.lock("bad", "thing", "lib")
    write_files(history.project.folder, {"try.py": "import thing\n"})
    run = history.bisect("--", "python", "try.py")
    assert (run.json["component"], run.json["commit"]) == ("thing", culprit)
    assert "It fails only together with lib, from 1.0 to 2.0" in run.stderr


@pytest.mark.slow
def test_it_goes_on_after_an_interruption_and_after_a_network_fault_which_is_no_verdict(history, web, tmp_path):
    history.project.stack["pins"]["thing"] = history.commit()  # a pin that the matrix itself moves
    history.lock("good")
    history.commit(count=2)
    culprit = history.commit(BROKEN)
    history.project.stack["pins"]["thing"] = history.commit(count=4)
    history.lock("bad")
    command = [*IMGBUILD, "bisect", "good.lock", "bad.lock", "--json"]
    options = {"cwd": history.project.folder, "env": os.environ | history.env, "stdout": subprocess.PIPE}
    with (log := tmp_path / "log").open("w") as printed, subprocess.Popen(command, stderr=printed, **options) as search:
        wait_until(lambda: log.read_text().count("trying thing at") == 2)
        search.send_signal(signal.SIGTERM)
        partial = json.load(search.stdout)
    assert (search.returncode, partial["component"], culprit in partial["range"]) == (130, "thing", True)

    web.faults["git-upload-pack"] = [503] * 1000
    assert verdicts(history.bisect(expect=3).json) == verdicts(partial)[:2]
    web.faults.clear()
    found = history.bisect().json
    assert (found["commit"], [trial["remembered"] for trial in found["trials"]][:3]) == (culprit, [True] * 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('docker image inspect "$IMGBUILD_IMAGE"', "the bad side does not fail here"),
        ("false", "the good side fails in the same way"),
        ("exit 125", "the bad side cannot be tested: exit code 125"),
        ("exit 200", "exit code 200, which stops a search"),
    ],
)
def test_both_ends_are_confirmed(script, message, history):
    history.lock("good")
    history.commit()
    history.lock("bad", "thing")
    assert message in history.bisect("--on-host", "--", "sh", "-c", script, expect=1).stderr


@pytest.mark.slow
def test_an_input_that_moved_with_the_commits_is_not_taken_for_one_of_them(history, web):
    (headers := Repository(web, "headers")).commit({"a.h": ""})
    history.project.components["thing"] |= {
        "inputs": {"headers": {"git": headers.url, "ref": "main"}},
        "build": compiling("cc -include /inputs/headers/a.h -c kernel.c"),
    }
    history.lock("good")
    history.commit(count=3), headers.commit({"a.h": "#error broken\n"})
    history.lock("bad", "thing")
    run = history.bisect()
    assert (run.json["commit"], "To blame: an input or a cherry-pick of thing" in run.stderr) == (None, True)


@pytest.mark.slow
def test_a_package_that_another_brings_along_is_blamed_and_not_that_other(history):
    history.publish("asker", "1.0", requires=["zeta"]), history.publish("zeta", "1.0")
    history.project.stack["pip"] = ["asker"]
    history.commit({"thing.py": "import zeta\n"})
    history.lock("good")
    history.publish("asker", "2.0", requires=["zeta>=2"]), history.publish("zeta", "2.0", "import gone")
    history.lock("bad", "asker")
    assert history.bisect("--check=imports").json["component"] == "zeta"
