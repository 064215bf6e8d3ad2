"""A component that stays in the image as a source tree."""

import uuid

import pytest

from support.repositories import Repository
from support.services import docker

pytestmark = pytest.mark.usefixtures("small_toolchain")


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
