"""Packages under `pip` that have to be built: repositories, and sdists that need torch."""

import gzip

import pytest

from imgbuild.ci.planner import branch_pins
from imgbuild.cli.options import workspace_of
from imgbuild.matrix.selection import Choice
from support.packages import archive
from support.projects import package
from support.repositories import Repository

NEVER_RUN = "raise SystemExit('this must not run on the host')\n"
WITH_TORCH = f"""{NEVER_RUN}
import os
from torch.utils.cpp_extension import CUDAExtension
NAME = "conv_kernels"
force = os.getenv("CONV_FORCE_BUILD")
setup(name=NAME, install_requires=["torch", "einops"])
"""


@pytest.fixture
def with_torch(project, index):
    """The toolchain holds a torch, and the index offers another."""
    project.toolchain = project.toolchain | {"pins": project.toolchain["pins"] | {"torch": "2.9.1"}}
    index.add("torch", "2.14.0")
    index.satisfy(["einops", "ninja", "numpy", "psutil"])


def add_sdist(index, files, version="1.0"):
    files = {"PKG-INFO": f"Metadata-Version: 2.1\nName: conv\nVersion: {version}\n", **files}
    content = archive({f"conv-{version}/{path}": text for path, text in files.items()})
    index.add_file("conv", f"conv-{version}.tar.gz", gzip.compress(content))


def dockerfile(run, project):
    run("render", "-o", project.folder / "out")
    return (project.folder / "out/Dockerfile").read_text()


@pytest.mark.usefixtures("with_torch")
@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": WITH_TORCH},
        {
            "setup.py": f"{NEVER_RUN}setup(install_requires=['einops'])",
            "pyproject.toml": '[build-system]\nrequires = ["setuptools", "torch>=2.12"]',
        },
    ],
    ids=["imported", "declared"],
)
def test_an_sdist_that_needs_torch_is_built_on_the_toolchains(run, project, index, locked, files):
    add_sdist(index, files)
    project.stack["pip"] = ["conv"]
    run("lock")
    assert locked()["image/python"]["packages"].keys() == {"conv", "einops", "numpy"}
    assert "torch" not in locked()["conv/build-requirements"]["packages"]
    assert "conv" in run("plan").named("artefacts")
    assert 'HIP_ARCHITECTURES="gfx950"' in dockerfile(run, project)
    installed = [file.read_text() for file in (project.folder / "out").rglob("requirements.txt")]
    assert any("einops==" in text for text in installed)
    assert not any("conv==" in text for text in installed)


@pytest.mark.usefixtures("with_torch")
def test_it_is_told_to_compile_and_stays_locked_until_it_is_updated(run, project, index, locked):
    add_sdist(index, {"setup.py": WITH_TORCH})
    project.stack["pip"] = ["conv"]
    run("lock")
    assert 'CONV_FORCE_BUILD="TRUE"' in dockerfile(run, project)
    add_sdist(index, {"setup.py": WITH_TORCH}, "2.0")
    project.stack["pip"] += ["psutil"]
    run("lock")
    assert locked()["conv"]["filename"] == "conv-1.0.tar.gz"
    run("lock", "--update", "conv")
    assert locked()["conv"]["filename"] == "conv-2.0.tar.gz"
    project.stack["pip"] = []
    run("lock")
    assert "conv" not in locked()


@pytest.mark.usefixtures("with_torch")
def test_an_sdist_that_can_do_without_torch_is_only_installed(run, project, index, locked):
    static = "Metadata-Version: 2.2\nName: conv\nVersion: 1.0\n"
    add_sdist(index, {"setup.py": "try:\n import torch\nexcept ImportError:\n pass", "PKG-INFO": static})
    project.stack["pip"] = ["conv"]
    run("lock")
    assert "conv" not in locked()


@pytest.mark.parametrize(
    "form",
    ["git+{url}@v1", "git+{url}", "git+{url}@main#egg=logs", "Logs @ git+{url}@refs/tags/v1", "git+{url}@{commit}"],
)
def test_a_repository_is_locked_to_a_commit_under_its_own_name(run, project, index, repository, locked, form):
    commit = repository.commit(package("logs", "6.0", ["six"]))
    repository.git("tag", "v1")
    index.add("six")
    project.stack["pip"] = [form.format(url=repository.url, commit=commit)]
    assert run("plan").json["locked"] is False
    run("lock")
    assert locked()["logs"]["commit"] == commit
    assert {name: one["version"] for name, one in locked()["image/python"]["packages"].items()} == {
        "logs": "6.0",
        "six": "1.0",
    }
    assert run("plan").json["locked"] is True


def test_a_branch_stays_locked_until_it_is_updated(run, project, index, repository, locked):
    first = repository.commit(package("logs"))
    project.stack["pip"] = [f"git+{repository.url}@main"]
    run("lock")
    second = repository.commit(package("logs", "2.0"))
    index.add("six")
    project.stack["pip"] += ["six"]
    run("lock")
    assert locked()["logs"]["commit"] == first
    workspace = workspace_of({"file": project.folder / "matrix.yaml"})
    assert branch_pins(workspace.locks.look_up(workspace.cell(Choice("mine"))), workspace.access) == ["logs"]
    run("lock", "--update", "logs")
    assert locked()["logs"]["commit"] == second


def test_a_folder_of_a_repository_meets_what_other_packages_ask_of_it(run, project, index, repository, locked):
    repository.commit({f"python/{path}": text for path, text in package("logs", "6.0").items()})
    index.add("logs", "9.0")
    index.add("trainer", requires=["logs>=5"])
    project.stack["pip"] = ["trainer", f"git+{repository.url}@main#subdirectory=python"]
    run("lock")
    assert locked()["image/python"]["packages"]["logs"]["version"] == "6.0"
    assert "compile /src/python " in dockerfile(run, project)


@pytest.mark.usefixtures("with_torch")
def test_a_repository_that_needs_torch_is_read_and_not_run(run, project, repository, locked):
    repository.commit({"setup.py": WITH_TORCH})
    project.stack["pip"] = [f"git+{repository.url}"]
    run("lock")
    assert locked()["image/python"]["packages"].keys() == {"conv-kernels", "einops", "numpy"}
    assert "torch" not in locked()["conv-kernels/build-requirements"]["packages"]


def test_a_components_requirement_file_may_name_a_repository(run, project, repository, locked):
    commit = repository.commit(package("logs"))
    files = {**package("kern"), "requirements.txt": f"git+{repository.url}@main"}
    project.add("kern", files, requirement_files=["requirements.txt"])
    run("lock")
    assert locked()["logs"]["commit"] == commit


def test_one_package_from_two_sources_is_refused(run, project, web, repository):
    for one in (repository, other := Repository(web, "fork")):
        one.commit(package("logs"))
    project.stack["pip"] = [f"git+{repository.url}", f"git+{other.url}"]
    assert "holds logs, which the stack already has" in run("lock", expect=2).stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("git+ssh://git@example.invalid/a.git", "git+https://HOST"),
        ("git+https://example.invalid/a.git@--upload-pack=x", "git+https://HOST"),
        ("git+https://example.invalid/a.git#subdirectory=../b", "git+https://HOST"),
        ("git+https://me:secret@example.invalid/a.git", "no credentials"),
        ("a @ https://example.invalid/a.zip", "add a component"),
    ],
)
def test_any_other_url_is_refused_at_its_line(run, project, text, words):
    project.stack["pip"] = [text]
    error = run("plan", expect=2).json["error"]
    assert words in error["cause"]
    assert "matrix.yaml:" in error["place"]
