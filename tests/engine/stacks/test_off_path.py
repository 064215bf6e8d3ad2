"""A toolchain takes a folder off its base's PATH."""

import pytest

from imgbuild.plan.rendering import render
from support.services import docker

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("which", ["current", "oldest"])
def test_only_whole_entries_go_wherever_they_stand(which, request, tag):
    env = request.getfixturevalue("old_engine").env if which == "oldest" else None
    base = "FROM scratch\nENV PATH=/root/.cargo/bin:/root/.cargo/bin2:/usr/bin:/root/.cargo/bin:/bin:/last\n"
    dockerfile = base + render("off-path", folders=["/root/.cargo/bin", "/last", "/absent"])
    docker("buildx", "build", "--tag", tag, "-", stdin=dockerfile, env=env)
    assert docker("inspect", "--format={{.Config.Env}}", tag, env=env) == "[PATH=/root/.cargo/bin2:/usr/bin:/bin]"
