"""A `path` source is somebody's working folder, with all that such folders collect."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from imgbuild.sources.folder import scan
from support.cli import IMGBUILD
from support.matrices import in_process, keys, write
from support.projects import package
from support.repositories import write_files

SOURCE = sorted(package("app"))


@pytest.fixture(autouse=True)
def app(project, monkeypatch):
    """The project's own folder is the source."""
    write_files(project.folder, package("app"))
    project.pin("app", "any", path=".")
    project.save()
    monkeypatch.chdir(project.folder)


@pytest.fixture
def rendered(project, tmp_path):
    """What the build gets of the source besides its own two files, and the warnings."""

    def render(*flags):
        project.save()
        run = in_process("render", "mine", "-o", tmp_path / "out", *flags)
        copy = tmp_path / "out/components/app/source"
        names = {str(path.relative_to(copy)) for path in copy.rglob("*") if path.is_symlink() or not path.is_dir()}
        assert names >= set(SOURCE)
        return sorted(names - {*SOURCE, ".gitignore"}), run.stderr

    return render


def git(*args):
    subprocess.run(["git", *args], check=True, capture_output=True)


def test_imgbuilds_own_files_and_output_move_no_key(monkeypatch):
    before = keys("mine")["app"]
    monkeypatch.setenv("IMGBUILD_CACHE_DIR", ".cache/imgbuild")
    write(Path("matrix.yaml").read_text() + "\n# a comment")
    write('{"schema": 1, "stacks": {}}', "other.lock")
    for folder in ("out", "."):
        in_process("render", "mine", "-o", folder, "--lock", "other.lock")
    write(in_process("plan", "mine", "--json").stdout, "plan.json")
    smoke = json.dumps({"schema": 1, "image_id": "x", "gpu_archs": [], "checks": []}, indent=2)
    write_files("reports", {"smoke.json": smoke, "smoke.xml": "", "smoke-imports.log": ""})
    assert keys("mine", "--lock", "other.lock")["app"] == before
    write(json.dumps({"schema": 1, "stack": "of the user's"}, indent=2), "settings.json")
    assert keys("mine", "--lock", "other.lock")["app"] != before


def test_the_file_that_it_prints_to_is_no_source(tmp_path):
    with Path("build.log").open("w") as log:
        subprocess.run([*IMGBUILD, "render", "mine", "-o", tmp_path / "out"], stderr=log, check=True)
    assert sorted(path.name for path in (tmp_path / "out/components/app/source").iterdir()) == SOURCE


def test_an_old_build_is_left_out(rendered):
    old = ["build/lib/app.py", "build/lib.linux-x86_64-3.12/x.so", "app.egg-info/SOURCES.txt", "out/CMakeCache.txt"]
    source = ["build/release.sh", "sub/build/lib/libkern.a", "sub/setup.py", "web/build/lib/index.py"]
    write_files(".", dict.fromkeys([*old, *source, "app.cpython-312-x86_64-linux-gnu.so"], "") | {".gitignore": "*.so"})
    names, warnings = rendered()
    assert names == source
    assert "left out as an earlier build's: app.egg-info, build/lib, " in warnings


def test_what_may_be_derived_is_older_than_the_source(rendered, tmp_path):
    write_files(".", {"z.o": "", "generated.c": "", "kernel.c": "", ".gitignore": "generated.c"})
    rendered()
    times = {path.name: path.stat().st_mtime for path in (tmp_path / "out/components/app/source").iterdir()}
    assert times["z.o"] == times["generated.c"] < times["kernel.c"] == times["app.py"]


@pytest.mark.parametrize("repository", [".", "..", None])
def test_ignored_files_count_and_the_largest_is_named_until_excluded(rendered, project, repository):
    if repository:
        git("init", repository)
    write_files(".", {"runs/1/model.ckpt": "x" * 2000, "runs/1/notes": "", ".gitignore": "runs/"})
    names, warnings = rendered()
    assert names == ["runs/1/model.ckpt", "runs/1/notes"]
    assert "the largest being runs/1/model.ckpt (2.0 kB)" in warnings
    project.components["app"]["exclude"] = ["./runs/"]
    names, warnings = rendered()
    assert (names, "git-ignored" in warnings) == ([], False)


def test_credentials_stay_out(rendered, project, monkeypatch):
    key = "-----BEGIN OPENSSH PRIVATE KEY-----\n"
    files = {
        "logins": "machine a",
        ".env": "",
        "deploy": key,
        ".env.example": "",
        "sub/.env": "",
        "sub/.gitignore": ".env",
    }
    write_files(".", files | {".gitignore": "/.env*\ndeploy"})
    git("init", ".")
    git("init", "sub")
    monkeypatch.setenv("IMGBUILD_NETRC", "logins")
    names, warnings = rendered()
    assert names == [".env.example", "sub/.gitignore"]
    assert "left out as git-ignored credentials: .env, deploy, sub/.env" in warnings
    assert "this machine's credentials: logins" in warnings
    project.components["app"]["exclude"] = ["!.env", "!logins"]
    assert rendered()[0] == [".env", ".env.example", "sub/.env", "sub/.gitignore"]


def test_a_pattern_for_its_folder_does_not_keep_a_credential(rendered, project):
    secrets = {
        "src/.env": "",
        "src/env.sh": f"export HF_TOKEN=hf_{'a1' * 17}",
        "src/pip.conf": "i = http://me:pw@host/",
    }
    write_files(".", secrets | {".gitignore": "src/*\n!code.py", "src/code.py": ""})
    project.components["app"]["exclude"] = ["/*", "!/src/", "!/app.py", "!*.*"]
    assert rendered()[0] == ["src/code.py"]


def test_a_committed_env_file_stays_with_a_warning(rendered):
    write_files(".", {".env": "", ".gitignore": ".env"})
    git("init", ".")
    git("add", "--force", ".env")
    names, warnings = rendered()
    assert (names, "look like credentials, and are built in: .env" in warnings) == ([".env"], True)


def test_what_cannot_be_carried_is_left_out_and_named(rendered, monkeypatch):
    os.mkfifo("pipe")
    write_files(".", {os.fsdecode(b"caf\xe9.txt"): "", ".wh.app.py": "", "closed": ""})
    opening = Path.open

    def as_another_user(path, *args, **options):
        if path.name == "closed":
            raise PermissionError
        return opening(path, *args, **options)

    monkeypatch.setattr(scan.Path, "open", as_another_user)
    names, warnings = rendered()
    assert names == []
    for said in ("device: pipe", "their names: .wh.app.py, caf\\xe9.txt", "cannot be read: closed"):
        assert said in warnings


def test_links_and_empty_folders_are_carried(rendered, tmp_path):
    Path("checkpoints").mkdir()
    for name, target in {"inside": Path("app.py").absolute(), "shared.yaml": "../common.yaml", "loop": "loop"}.items():
        Path(name).symlink_to(target)
    _, warnings = rendered()
    copy = tmp_path / "out/components/app/source"
    assert ((copy / "inside").readlink(), (copy / "checkpoints").is_dir()) == (Path("app.py"), True)
    assert "what they point to is left out: shared.yaml\n" in warnings
