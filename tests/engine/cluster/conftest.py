import os

import pytest

from support.cli import imgbuild
from support.projects import Project, package
from support.repositories import write_files
from support.services import conda_forge, docker

AWKWARD = """say "$HOME" ${HOME} `id` it's \\ }"""


@pytest.fixture(scope="session")
def awkward():
    return AWKWARD


@pytest.fixture(scope="session")
def with_apptainer():
    return {"PATH": f"{os.environ['PATH']}:{conda_forge('apptainer', 'squashfs-tools')}"}


@pytest.fixture(scope="session")
def on_a_node(with_apptainer):
    """Apptainer, and no engine."""
    return with_apptainer | {"DOCKER_HOST": "unix:///nonexistent"}


@pytest.fixture(scope="session")
def teams_project(tmp_path_factory, small_toolchain):
    project = Project(tmp_path_factory.mktemp("team"))
    project.add("tool", package("tool"))
    files = {"last.Dockerfile": "WORKDIR /srv/work\n", "own.sh": 'test -z "${FAIL:-}" && echo "$LAUNCHED in $PWD"\n'}
    write_files(project.folder, files)
    project.stack |= {
        "env": {"AWKWARD": AWKWARD, "PLAIN": "a b"},
        "launch_env": {"LAUNCHED": "yes", "UNWANTED": None},
        "probes": {"own": {"script": "own.sh"}, "on-gpu": {"script": "own.sh", "gpus": 1}},
        "dockerfile": "last.Dockerfile",
    }
    return project


@pytest.fixture(scope="session")
def teams_image(teams_project):
    teams_project("build", "--no-smoke", "--tag", tag := "imgbuild-test/team")
    yield tag
    docker("rmi", tag)


@pytest.fixture(scope="session")
def exported(teams_image, with_apptainer, tmp_path_factory):
    """Gives the image's file of a format."""
    folder = tmp_path_factory.mktemp("exported files")

    def export(form):
        if not (file := folder / f"team.{form.replace('tests', 'pyz')}").exists():
            report = imgbuild("export", teams_image, "--as", form, "-o", file, "--json", env=with_apptainer).json
            assert (report["file"], report["size"]) == (str(file), file.stat().st_size)
        return file

    return export


@pytest.fixture(scope="session")
def in_docker(teams_image):
    """The image's smoke report."""
    return imgbuild("smoke", teams_image, "--json").json
