"""Building a user's own components."""

import pytest

from support.projects import built, compiling
from support.services import docker

pytestmark = pytest.mark.usefixtures("small_toolchain")


def test_only_what_changed_is_built(project, tag):
    project.add("one", build=compiling())
    project.add("two")
    assert built(project("build", "-t", tag)) == ["one", "two"]
    docker("run", "--rm", "--network=none", tag, "python", "-c", "import one, two")
