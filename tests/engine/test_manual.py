"""Follows the tutorial and the how-tos on `starter`: saves each file that they show, and runs each indented command."""

import os
import re
import shlex
import shutil
import subprocess
import uuid
from textwrap import dedent

import pytest

from imgbuild.engine.artefacts import local_reference
from support.cli import IMGBUILD, REPOSITORY
from support.repositories import Repository, write_files
from support.services import docker

pytestmark = pytest.mark.slow

STEP = re.compile(
    r"`(?P<file>[\w./-]+)`:\n\n```\w+\n(?P<text>.*?)^```|^```.*?^```|(?<=\n\n)(?P<commands>(?:^    [^\n]*\n)+)",
    re.M | re.S,
)


@pytest.fixture
def follow(tmp_path):
    """Gives what the page's commands have printed. The stack gets a name that no developer's own image has."""
    name = f"test-{uuid.uuid4().hex[:8]}"

    def run(page, functions="", **variables):
        printed = ""
        for step in STEP.finditer((REPOSITORY / "docs" / page).read_text().replace("my-stack", name)):
            if step["file"]:
                write_files(tmp_path / "team", {step["file"]: step["text"]})
            elif step["commands"]:
                script = f'imgbuild() {{ {shlex.join(IMGBUILD)} "$@"; }}\n{functions}\n{dedent(step["commands"])}'
                done = subprocess.run(
                    ["bash", "-eo", "pipefail", "-c", script],
                    cwd=tmp_path / "team",
                    env=os.environ | {"CLONE": str(REPOSITORY), "HF_HOME": str(tmp_path / "hf"), **variables},
                    input="",
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                )
                assert done.returncode == 0, f"{step['commands']}\n{done.stdout[-4000:]}"
                printed += done.stdout
        return printed

    (tmp_path / "team").mkdir()
    yield run
    docker("rmi", f"imgbuild/{name}:gfx950", f"{name}:trial", check=False)


@pytest.mark.usefixtures("starter_build")
def test_the_tutorial(follow):
    printed = follow("tutorial.md")
    assert re.findall(r"^(?:toolchain|hip-\w+) +(built|reused)", printed, re.M) == ["reused"] * 6
    assert re.search(r"^team +pass +six is 1\.", printed, re.M)


def test_the_how_tos(follow, tmp_path, web, starter_build):
    fork = Repository(web, "me/hip-ninja")
    shutil.copytree(REPOSITORY / "examples/hip-ninja", fork.folder, dirs_exist_ok=True)
    kernel = (fork.folder / "src/total.hip").read_text()
    fork.commit({"src/total.hip": f'{kernel}const char *mark = "{uuid.uuid4()}";\n'})
    fork.git("branch", "faster")
    toolchain = local_reference("toolchain", starter_build[1].named("artefacts")["toolchain"]["key"])
    then = "python -c 'import hip_cmake, hip_ninja; print(\"wheels import\")'"
    pip_in_the_toolchain = (
        f'pip() {{ docker run --rm --network=none -v "$PWD:/work" -w /work {toolchain} '
        f"""sh -c "pip $* && "{shlex.quote(then)}; }}"""
    )
    mirrors = f"{os.environ['IMGBUILD_MIRRORS']} https://git.example.com/={web.url}/"

    printed = follow("how-to.md", pip_in_the_toolchain, IMGBUILD_MIRRORS=mirrors)
    for line in (
        "batch_size = 8",
        "config +pass +batch_size = 8",
        "test_user.py::test_it_does_not_run_as_root +pass .*",
        "my change",
        r"hip-ninja +built +\w+ +1/2 .*",  # the fork's one changed source is the only miss
        "rebuild: the wheels are in /out/wheels",
        r" +Hits: +2 / 2 .*",
        "  archs   gfx950",
        "wheels import",
        r"\w+ +\w+ +hip-ninja: .* on \d{4}-\d\d-\d\d, ccache hits 1/2",
    ):
        assert re.search(f"^{line}$", printed, re.M), f"{line}\n{printed}"
    assert (tmp_path / "team/manifest.json").is_file()
