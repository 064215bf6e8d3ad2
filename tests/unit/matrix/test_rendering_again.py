"""`render` deletes only what it can show to be its own."""

from pathlib import Path

import pytest

from imgbuild.sources.folder.own_files import RENDERED
from support.matrices import in_process, refusal, write
from support.projects import package
from support.repositories import write_files


@pytest.fixture
def render(project, monkeypatch):
    project.add("one")
    monkeypatch.chdir(project.folder)

    def run(*flags):
        project.save()
        return in_process("render", "mine", "-o", ".", *flags)

    return run


def test_its_own_files_go_and_the_users_stay(render, project):
    render()
    write_files(".", theirs := {"steps/mine.sh": "", "components/one/notes.txt": "", "image/logo.svg": ""})
    write_files("components/two", package("two"))
    del project.stack["pins"]["one"]
    project.pin("two", "any", path="components/two")
    render()
    render()
    assert all(Path(name).exists() for name in [*theirs, "components/two/two.py"])
    assert [path.name for path in Path("components/one").iterdir()] == ["notes.txt"]
    assert sorted(path.name for path in Path("components/two/source").iterdir()) == sorted(package("two"))


def test_an_edit_to_a_rendered_file_is_set_aside(render):
    assert "edited-" not in render().stderr + render().stderr
    write("a week of work", "components/one/source/one.py")
    assert "edited-" in render().stderr
    assert [path.read_text() for path in Path().glob("edited-*/**/*.py")] == ["a week of work"]


def test_a_rendered_copy_that_has_become_the_source_is_left_alone(render, project):
    render()
    project.components["one"]["path"] = "components/one/source"
    project.save()
    assert "already holds a components/one/source/" in refusal("render", "mine", "-o", ".")["cause"]
    in_process("render", "mine", "-o", "other")
    assert Path("other/components/one/source/one.py").exists()


def test_a_rendering_by_the_first_release_is_replaced_too(render, project):
    render()
    Path(RENDERED).unlink()
    write("", "components/one/source/since-deleted.py")
    write("", "components/notes.txt")
    render()
    assert not Path("components/one/source/since-deleted.py").exists()
    assert Path("components/notes.txt").exists()


@pytest.mark.parametrize("theirs", ["Dockerfile", "steps", "steps/log.py"])
def test_it_overwrites_nothing_of_the_users(render, project, theirs):
    write("mine", theirs)
    project.save()
    assert f"already holds a {theirs} of its own" in refusal("render", "mine", "-o", ".")["cause"]
    assert Path(theirs).read_text() == "mine"
    assert not Path("components").exists()


def test_max_jobs_becomes_the_dockerfiles_default(render):
    render("--max-jobs", "64")
    assert "\nARG MAX_JOBS=64\n" in Path("Dockerfile").read_text()


def test_a_key_under_launch_env_stays_out(render, project):
    project.stack["launch_env"] = {"WANDB_API_KEY": "s3cret", "HUB": f"hf_s3cret{'x' * 28}", "EOS_TOKEN": "</s>"}
    assert "WANDB_API_KEY looks like a key" in render().stderr
    manifest = Path("image/record/manifest.json").read_text()
    assert "s3cret" not in manifest
    assert '"launch_env": {"EOS_TOKEN": "</s>"}, "launch_secrets": ["HUB", "WANDB_API_KEY"]' in manifest
