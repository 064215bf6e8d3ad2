"""Ways in which a build once ended well with a wrong image, or failed on a right one."""

import hashlib
import json
from pathlib import Path

import pytest

from support.cli import imgbuild
from support.projects import package
from support.repositories import Repository, write_files
from support.services import docker

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_toolchain")]


def in_image(image, script):
    return docker("run", "--rm", "--network=none", image, "sh", "-c", script)


def in_lfs(web, content, *, served=True):
    """Its pointer."""
    sha256 = hashlib.sha256(content.encode()).hexdigest()
    write_files(web.root, {f"lfs/{sha256}": content if served else "something else"})
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{sha256}\nsize {len(content)}\n"


def test_large_files_are_fetched_and_verified(project, web, tag):
    attributes = {".gitattributes": "*.bin filter=lfs -text"}
    below, repository = Repository(web, "below"), Repository(web, "data")
    submodules = {"below": (below.url, below.commit(attributes | {"b.bin": in_lfs(web, "second")}))}
    files = {"a [1].bin": in_lfs(web, "first "), "docs/c.bin": in_lfs(web, "third", served=False)}
    repository.commit(package("data") | attributes | files, submodules)
    project.pin("data", "main", git=repository.url, tree="/opt/data")
    assert "cannot fetch the Git LFS files" in project("build", "--only=data", expect=None).json["error"]["cause"]
    project.components["data"]["exclude"] = ["docs/"]
    project("build", "--no-smoke", "-t", tag)
    assert in_image(tag, "cd /opt/data; cat *.bin below/b.bin; test ! -e docs") == "first second"


def test_a_working_folder_gives_its_source_and_not_its_old_build(project, tag):
    old = {"build/lib/kern.py": "ANSWER = 'old'", "build/lib/deleted.py": "", ".gitignore": "build/"}
    project.add("kern", package("kern", code=f"ANSWER = 'new'  # {tag}") | old)
    project.stack["pip"] = ["pip==24.3.1"]  # which must replace the environment's own
    project("build", "--no-smoke", "-t", tag)
    assert in_image(tag, "python -c 'import kern; print(kern.ANSWER)'; find /opt/venv -name deleted.py") == "new"


def test_a_file_that_two_components_ship_is_named(project, tag):
    for name in ("alpha", "beta"):
        files = package(name) | {"utils.py": f"OWNER = {name!r}", "same.py": ""}
        project.add(name, files | {"pyproject.toml": files["pyproject.toml"].replace('= ["', '= ["utils", "same", "')})
    check = project("build", "--no-smoke", "-t", tag).named("checks")["duplicates"]
    assert check["status"] == "warn"
    assert check["detail"].endswith("site-packages/utils.py, and the image has beta's")
    assert "same.py" not in check["detail"]


def test_a_file_that_a_python_package_ships_too_is_named(project, tag):
    project.stack["pip"] = ["six"]
    files = package("alpha") | {"six.py": ""}
    project.add("alpha", files | {"pyproject.toml": files["pyproject.toml"].replace('= ["', '= ["six", "')})
    detail = project("build", "--no-smoke", "-t", tag).named("checks")["duplicates"]["detail"]
    assert detail.startswith("a Python package and alpha each ship ")
    assert detail.endswith("site-packages/six.py, and the image has alpha's")


def test_a_tree_is_audited_as_a_wheel_is(project, tag):
    script = """
    echo 'int helper(void) { return 1; }' >h.c; cc -shared -fPIC h.c -o /usr/lib/libonlyinbuild.so
    echo 'int helper(void); int f(void) { return helper(); }' >e.c; cc -shared -fPIC e.c -lonlyinbuild -o _ext.so
    """
    project.add("kern", tree="/opt/kern", build={"script": script})
    check = project("build", "-t", tag, expect=1).named("checks")["linking"]
    assert check["detail"].startswith("kern: /opt/kern/_ext.so needs libonlyinbuild.so, which is not found: a system")


def test_a_crash_after_a_pass_is_a_failure_and_a_flood_is_kept_whole(project, tag):
    code = f"""# {tag}
import atexit, ctypes
atexit.register(ctypes.string_at, 0)
def self_test():
    print("x" * 30_000_000)
    return True
"""
    project.add("kern", package("kern", code=code), probes={"kern": {"module": "self_test", "args": ["kern"]}})
    run = project("build", "-t", tag, expect=1)
    assert "kern: the interpreter died with code -11" in run.named("checks")["imports"]["detail"]
    assert "ended with exit code 139 after saying" in run.named("checks")["kern"]["detail"]
    assert Path(run.json["logs"], "smoke-kern.log").stat().st_size > 30_000_000


def test_run_takes_a_key_from_the_host(project, tag):
    project.stack["launch_env"] = {"TEAM_API_KEY": "in-the-matrix"}
    project("build", "--no-smoke", "-t", tag)
    assert json.loads(in_image(tag, "cat /opt/imgbuild/manifest.json"))["launch_env"] == {}
    run = imgbuild("run", tag, "--", "printenv", "TEAM_API_KEY", env={"TEAM_API_KEY": "on-the-host"})
    assert run.stdout.strip() == "on-the-host"


def test_a_trial_says_that_it_takes_the_default_tag(project):
    project.add("kern")
    try:
        run = project("build", "--no-smoke", "--set", "kern=1.0")
    finally:
        docker("rmi", "imgbuild/mine:gfx950", check=False)
    assert "this trial replaces the stack's image imgbuild/mine:gfx950" in run.stderr


def test_prune_keeps_what_it_cannot_show_to_be_unused(project):
    project.add("kern")
    key = project("build", "--only=kern").named("artefacts")["kern"]["key"]

    def prune(**options):
        project.save()
        return imgbuild("prune", "--dry-run", "--json", cwd=project.folder, **options)

    project.components["kern"]["build"] = {"requires": ["not-locked-yet"]}
    assert key not in prune().stdout
    write_files(project.folder, {"kern/pyproject.toml": "dependencies = ["})
    assert "pyproject.toml: is not valid" in prune(expect=2).stderr
