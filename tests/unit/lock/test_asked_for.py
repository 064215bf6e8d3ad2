"""What a stack asks for is locked, or the command says why not."""

import json

import pytest

from support.packages import archive, wheel
from support.projects import package
from support.repositories import write_files

EXTRAS = """
[project.optional-dependencies]
audio = ["sound", "windows-only; sys_platform == 'win32'"]
video = ["pictures"]
all = ["kern[audio]"]
"""
SETUP_PY = 'AUDIO = ["sound"]\nsetup(name="kern", extras_require={"audio": AUDIO, "video": compute()})'


@pytest.fixture
def packages(run, locked):
    def lock_and_list(slot="image/python"):
        run("lock")
        return {name: found["version"] for name, found in locked()[slot]["packages"].items()}

    return lock_and_list


def with_toml(name, more, **options):
    files = package(name, **options)
    return files | {"pyproject.toml": files["pyproject.toml"] + more}


def needing_to_build(name, *requirements):
    return with_toml(name, f"[build-system]\nrequires = {json.dumps(requirements)}\n")


@pytest.mark.parametrize("asker", ["the stack", "a component", "a package from the index", "another extra"])
def test_an_extra_is_installed_whoever_asks(project, index, packages, asker):
    index.satisfy(["sound", "pictures"])
    index.add("outer", requires=["kern[audio]"])
    project.add("kern", with_toml("kern", EXTRAS))
    project.add("app", package("app", dependencies=["kern[Audio]"] * (asker == "a component")))
    pip = {"the stack": ["kern[audio]"], "a package from the index": ["outer"], "another extra": ["kern[all]"]}
    project.stack["pip"] = pip.get(asker, [])
    assert packages().keys() - {"outer"} == {"sound"}


@pytest.mark.parametrize("source", ["git", "wheel", "setup.py"])
def test_extras_are_read_from_every_kind_of_source(project, web, index, repository, packages, source):
    index.add("sound")
    if source == "wheel":
        write_files(web.root, {(name := "kern-1.0-py3-none-any.whl"): wheel(name, ['sound; extra == "audio"'])})
        project.pin("kern", "1.0", wheel=f"{web.url}/{name}")
    else:
        repository.commit({"setup.py": SETUP_PY} if source == "setup.py" else with_toml("kern", EXTRAS))
        project.pin("kern", "main", git=repository.url)
    project.stack["pip"] = ["kern[audio]"]
    assert packages() == {"sound": "1.0"}


def test_an_entry_without_extras_is_read_again_at_its_commit(run, project, index, repository, packages, locked):
    index.add("sound")
    commit = repository.commit(with_toml("kern", EXTRAS))
    project.pin("kern", "main", git=repository.url)
    run("lock")
    as_released = json.loads((lock := project.folder / "imgbuild.lock").read_text())
    del as_released["stacks"]["mine/small"]["kern"]["metadata"]["extras"]
    lock.write_text(json.dumps(as_released))
    repository.commit(package("kern"))
    project.stack["pip"] = ["kern[audio]"]
    assert (packages(), locked()["kern"]["commit"]) == ({"sound": "1.0"}, commit)


def test_an_extra_that_nobody_asks_for_unlocks_nothing(run, project):
    project.add("kern", with_toml("kern", EXTRAS))
    run("lock")
    project.add("kern", with_toml("kern", EXTRAS + 'dev = ["pytest"]'))
    assert run("plan").json["locked"]


def test_an_extra_that_only_the_index_asks_for_is_followed(project, index, packages):
    index.satisfy(["sound", "more"])
    index.add("outer", requires=["kern[audio]"])
    project.add("kern", with_toml("kern", EXTRAS))
    project.stack["pip"] = ["outer"]
    packages()
    project.add("kern", with_toml("kern", EXTRAS.replace('"sound"', '"sound", "more"')))
    assert "more" in packages()


def test_an_override_keeps_extras_and_a_range_that_fits(project, index, packages):
    index.add("sound")
    for version in ("2.0", "3.0"):
        index.add("server", version, requires=['sound; extra == "audio"'])
    project.other_stacks["parent"] = project.stack | {"overrides": {"server": {"version": "<3", "reason": "a fault"}}}
    project.stack = {"extends": "parent", "pip": ["server[audio]>=1"]}
    assert packages() == {"server": "2.0", "sound": "1.0"}


def test_an_extra_that_is_not_there_is_named(run, project):
    project.add("kern", with_toml("kern", EXTRAS))
    project.stack["pip"] = ["kern[adio]"]
    assert "kern[adio] is asked for, but nothing is installed" in run("lock").stderr


def test_a_build_gets_the_stacks_own_copy_and_follows_its_key(run, project, index, packages):
    index.satisfy(["core", "beneath"])
    project.add("a-plugin", needing_to_build("a_plugin", "core>=9"), imports=[])
    project.add("core", package("core", dependencies=["beneath"]))
    project.add("apart")
    assert packages("a-plugin/build-requirements") == {"beneath": "1.0"}
    before = run("plan").named("artefacts")
    project.add("core", package("core", dependencies=["beneath"]))
    after = run("plan").named("artefacts")
    assert [name for name in after if after[name]["key"] != before[name]["key"]] == ["core", "a-plugin"]


def test_a_build_gets_the_version_that_a_component_from_the_index_has(project, index, packages):
    for version in ("1.0", "1.5", "2.0"):
        index.add("numbers", version)
    project.pin("numbers", "<2")
    project.stack["pip"] = ["numbers!=1.5"]
    project.add("plugin", needing_to_build("plugin", "numbers"))
    assert packages("plugin/build-requirements") == {"numbers": "1.0"}


@pytest.mark.parametrize(
    ("needs", "why"), [("one", "Each needs the other"), ("tool", "Add one to its `build.requires`")]
)
def test_a_build_that_gets_the_indexs_namesake_says_so(run, project, index, needs, why):
    index.satisfy(["one", "two"])
    index.add("tool", requires=["one"])
    project.add("one", needing_to_build("one", "two"))
    project.add("two", needing_to_build("two", needs))
    assert f"two is built with the index's one 1.0, not with the stack's own. {why}" in run("lock").stderr


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ({}, {"six": "2.0"}),
        ({"pip": ["six==1.0", "idna"]}, {"six": "1.0", "idna": "1.0"}),
        ({"pip": ["six>=1"]}, {"six": "2.0"}),
        ({"pip": ["six<2", "six>=1"]}, {"six": "1.0"}),
        ({"pip": ["six==3.0; python_version >= '3.12'", "six==1.0; python_version < '3.12'"]}, {"six": "3.0"}),
        ({"pins": {"six": "3.0"}, "components": {"six": {}}}, {"six": "3.0"}),
        ({"pip": ["idna"], "leave_out": ["idna"]}, {"six": "2.0"}),
    ],
)
def test_a_stacks_own_request_beats_what_it_inherits(project, index, packages, own, expected):
    for name, version in (("six", "1.0"), ("six", "2.0"), ("six", "3.0"), ("idna", "1.0")):
        index.add(name, version)
    index.add("asker", requires=["six>9", "idna"])
    settled = {
        "pip": ["asker"],
        "overrides": {"six": {"version": "2.0", "reason": "a conflict"}},
        "leave_out": ["idna"],
    }
    project.other_stacks["parent"], project.stack = project.stack | settled, {"extends": "parent", **own}
    assert packages() == {"asker": "1.0", **expected}


@pytest.mark.parametrize(("pin", "is_named"), [("2.0", True), (">1", True), ("1.0.0", False), ("any", False)])
def test_a_version_that_differs_from_its_pin_is_named(run, project, pin, is_named):
    project.add("kern")
    project.stack["pins"]["kern"] = pin
    assert (f"kern is pinned to {pin}, but the image gets its source's 1.0" in run("check").stderr) == is_named


def with_requirement_file(project, text, **more_files):
    project.add(
        "kern", {**package("kern"), "requirements.txt": text, **more_files}, requirement_files=["requirements.txt"]
    )


@pytest.mark.parametrize(
    "line",
    [
        "lib @ git+ssh://git@git.example.invalid/lib.git",
        "-e hg+https://hg.example.invalid/x#egg=lib",
        "https://files.example.invalid/lib-1.0-py3-none-any.whl",
        "-e ./lib",
        "./wheels/lib-1.0-py3-none-any.whl",
    ],
)
def test_a_requirement_that_no_index_has_is_refused_by_name(run, project, line):
    with_requirement_file(project, line, **{"lib/pyproject.toml": package("lib")["pyproject.toml"]})
    error = run("lock", expect=None).json["error"]
    assert "lib" in error["cause"]
    assert "a component" in error["remedy"]


def test_an_editable_folder_is_met_by_its_component_and_unread_constraints_are_named(run, project):
    with_requirement_file(
        project, '-e ../core\n-c https://files.example.invalid/c.txt\n-r "a b.txt"', **{"a b.txt": ""}
    )
    project.add("core", {"setup.py": ""})
    assert "kern: the constraints in https://files.example.invalid/c.txt do not apply" in run("lock").stderr


def test_a_new_constraint_is_not_taken_for_an_earlier_releases_lock(run, project, index):
    index.add("six")
    with_requirement_file(project, "six")
    run("lock")
    with_requirement_file(project, "six\n-c limits.txt", **{"limits.txt": "six<1"})
    assert "not locked: image/python" in run("build", "--locked", expect=1).stderr


def test_the_stack_can_answer_for_such_a_requirement(run, project, packages):
    with_requirement_file(
        project, "-e .\nlib @ https://me:s3cret@files.example.invalid/l.zip\nout @ git+https://a.invalid/o"
    )
    project.add("lib")
    project.stack["leave_out"] = ["out"]
    assert packages() == {}
    assert "s3cret" not in (project.folder / "imgbuild.lock").read_text()


def test_constraints_limit_and_install_nothing(project, index, packages):
    for name, version in (("six", "1.0"), ("six", "2.0"), ("idna", "1.0")):
        index.add(name, version)
    with_requirement_file(
        project, "-c limits.txt\r\nsix \\\r\n --hash=sha256:0\r\n", **{"limits.txt": "six<2\nidna==1.0"}
    )
    assert packages() == {"six": "1.0"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("requirements.txt", "six\n".encode("utf-16"), "requirements.txt: is not UTF-8 text"),
        ("requirements.txt", b"s\xefx\n", "requirements.txt: states a requirement that is not valid"),
        ("requirements.txt", b"\xef\xbb\xbfsix  # caf\xe9\r\n", None),
        ("pyproject.toml", "[project]".encode("utf-16"), "pyproject.toml: is not UTF-8 text"),
        ("pyproject.toml", b'\xef\xbb\xbf[project]\r\nversion = "1.0"  # caf\xe9', None),
        ("pyproject.toml", b"[project]\nversion = 1.0", "project.version: Input should be a valid string"),
        (
            "pyproject.toml",
            b'[project]\ndependencies = {six = "*"}',
            "project.dependencies: Input should be a valid list",
        ),
        ("pyproject.toml", b'[build-system]\nrequires = "setuptools"', "build-system.requires: Input should be"),
        ("pyproject.toml", b"project = 1", "project: Input should be a valid dictionary"),
        ("pyproject.toml", b"[project.optional-dependencies]\ndev = 1\n'a b' = ['?']", None),
        ("setup.py", b"print 'Python 2'", None),
    ],
)
def test_a_sources_files_are_read_or_refused_by_name(run, project, name, content, message):
    with_requirement_file(project, "six")
    write_files(project.folder / "kern", {name: content})
    assert (message or "") in run("plan", expect=2 if message else 0).stderr


def test_a_linked_file_of_a_repository_is_followed(project, repository, index, packages):
    index.add("six")
    (repository.folder / "requirements.txt").symlink_to("real/base.txt")
    repository.commit(package("kern") | {"real/base.txt": "six"})
    project.pin("kern", "main", git=repository.url, requirement_files=["requirements.txt"])
    assert packages() == {"six": "1.0"}


@pytest.mark.parametrize("top", ["", "./", "kern-1.0/", "./kern-1.0/"])
def test_an_archive_is_read_as_the_build_unpacks_it(project, web, index, packages, top):
    index.add("six")
    files = package("kern", dependencies=["six"])
    write_files(web.root, {"kern.tar": archive({top + name: text for name, text in files.items()})})
    project.pin("kern", "1.0", sdist=f"{web.url}/kern.tar")
    assert packages() == {"six": "1.0"}


def test_the_toolchains_own_copy_of_a_locked_package_makes_way(run, project, index, tmp_path):
    index.satisfy(["pip", "my-six", "idna"])
    project.toolchain["script"] += "; pip install My_Six==0.9"
    project.stack["pip"] = ["pip", "my-six", "idna"]
    run("lock")
    run("render", "-o", tmp_path / "out")
    assert "step.sh uninstall my-six==1.0 pip==1.0\n" in (tmp_path / "out/Dockerfile").read_text()


def test_locking_needs_no_writable_home(run, project, index, monkeypatch, tmp_path):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "a file"))
    for name in ("UV_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    index.add("six")
    project.stack["pip"] = ["six"]
    assert "six" in run("lock").json["stacks"]["mine/small"]["image/python"]["packages"]
