"""A component that stays in the image as a source tree, or keeps some files of its source there."""

import uuid
from pathlib import Path

import pytest

from support.projects import package
from support.repositories import Repository
from support.services import docker

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_toolchain")]


def test_a_tree_is_kept_without_git_and_imported_in_place(project, web, tag):
    files = {"python/trainer/__init__.py": "import six", "scripts/run.sh": str(uuid.uuid4()), "needs.txt": "six"}
    repository = Repository(web, "trainer")
    repository.commit(files)
    script = "echo built >made\nmkdir t.egg-info\necho 'Version: 4.2' >t.egg-info/PKG-INFO\ncd /"
    tree = {"tree": "/opt/trainer", "requirement_files": ["needs.txt"], "build": {"folder": "python", "script": script}}
    project.pin("trainer", "main", git=repository.url, **tree)
    project("build", "-t", tag)

    def inside(*command):
        return docker("run", "--rm", "--network=none", "--user=1234", tag, *command).split()

    facts = "import trainer, importlib.metadata as m; print(trainer.__file__, m.version('trainer'))"
    assert inside("python", "-c", facts) == ["/opt/trainer/python/trainer/__init__.py", "4.2"]
    listing = inside("sh", "-c", "cd /opt/trainer && ls -A . python")
    assert listing == [".:", "needs.txt", "python", "scripts", "python:", "made", "trainer"]
    assert '"six"' in (project.folder / "imgbuild.lock").read_text()


def test_files_of_the_source_are_kept_beside_a_wheel_and_what_it_lacks_is_skipped(project, tag):
    files = package("trainer") | {"examples/data/make.sh": "old", "conf/ray.yaml": "conf"}
    keep = {"examples": "/opt/trainer/examples", "conf/ray.yaml": "/opt/trainer/ray.yaml", "docs": "/opt/trainer/docs"}
    edit = {"edit": "examples/data/make.sh", "replace": "new", "optional": True}
    project.add("trainer", files, keep=keep, patches=[edit | {"find": "absent"}, edit | {"find": "old"}])
    log = Path(project("build", "-t", tag).named("artefacts")["trainer"]["log"]).read_text()
    script = "cd /opt/trainer && ls && cat examples/data/make.sh ray.yaml"
    found = docker("run", "--rm", "--network=none", "--user=1234", tag, "sh", "-c", script)
    assert found.split() == ["examples", "ray.yaml", "newconf"]
    assert "not kept: this source has no docs" in log
    assert "skipped an optional patch: examples/data/make.sh: expected 1 of 'absent', found 0" in log
