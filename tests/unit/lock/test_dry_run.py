import json
from http.server import ThreadingHTTPServer

import pytest

from support.packages import Index, wheel
from support.projects import compiling, package
from support.repositories import write_files
from support.servers import RegistryHandler, in_background


@pytest.fixture
def first(project, repository, index, run):
    """The commit at which the project is locked."""
    index.add("lib", "1.0")
    commit = repository.commit(package("thing", dependencies=["lib"]))
    project.pin("thing", "main", git=repository.url, build=compiling())
    project.add("steady", build=compiling())
    run("lock", "--update")  # or the build tools would be those of the shipped lock
    return commit


def test_it_shows_what_would_move_and_writes_nothing(first, project, repository, index, run):
    last = [repository.commit({"file": str(number)}) for number in range(3)][-1]
    index.add("lib", "2.0")
    before = {file: file.read_bytes() for file in project.folder.rglob("*") if file.is_file()}
    [cell] = run("lock", "--update", "--dry-run").json["cells"]
    commit, lib = cell["changes"]
    assert (commit["name"], commit["old"], commit["new"], commit["behind"]) == ("thing", first, last, 3)
    assert commit["compare"].endswith(f"/team/thing/compare/{first}...{last}")
    assert (lib["kind"], lib["name"], lib["old"], lib["new"]) == ("package", "lib", "1.0", "2.0")
    assert (cell["compiled"], cell["rebuilt"]) == (["thing"], ["thing", "python-packages", "image"])
    assert before == {file: file.read_bytes() for file in project.folder.rglob("*") if file.is_file()}
    assert [one["name"] for one in run("lock", "--update=lib", "--dry-run").json["cells"][0]["changes"]] == ["lib"]


def test_a_package_that_only_builds_need_is_named_as_the_cause_of_a_compile(first, index, run):
    index.add("setuptools", "1000")
    [cell] = run("lock", "--update", "--dry-run").json["cells"]
    assert ("build-package", "thing: setuptools", "1000") in [
        (one["kind"], one["name"], one["new"]) for one in cell["changes"]
    ]
    assert cell["compiled"] == ["steady", "thing"]


def test_a_tag_or_a_version_gets_the_newest_release_whatever_the_cutoff(first, project, repository, index, run):
    for tag in ("v1.9.0", "v1.10.0", "v2.0.0rc1", "other-v3"):
        repository.git("tag", tag, repository.commit({}))
    index.add("lib", "3.0", day="2026-01-01")
    project.stack["pins"]["thing"], project.stack["cutoff"] = "v1.9.0", "2025-01-01"
    project.pin("lib", "1.0")
    run("lock")
    [cell] = run("lock", "--update", "--dry-run").json["cells"]
    found = [
        (one["name"], one["newest"], one["behind"]) for one in cell["releases"] if one["name"] in project.components
    ]
    assert (cell["changes"], found) == ([], [("lib", "3.0", None), ("thing", "v1.10.0", 1)])


def test_it_names_a_rule_that_the_result_would_break(project, index, run):
    index.add("megatron-core", "0.16.0")
    index.add("megatron-bridge", "0.3.0")
    project.stack["pip"] = ["megatron-core", "megatron-bridge"]
    run("lock")
    index.add("megatron-bridge", "0.5.0")
    [cell] = run("lock", "--update", "--dry-run").json["cells"]
    assert [(one["name"], one["status"]) for one in cell["rules"]] == [("bridge-needs-newer-core", "fail")]


def newest(run):
    [cell] = run("lock", "--update", "--dry-run").json["cells"]
    return {one["name"]: one["newest"] or one["problem"] for one in cell["releases"]}


def with_pins(project, **pins):
    project.toolchain["pins"] = project.toolchain["pins"] | pins


def test_python_gets_its_newest_minor_release_and_a_pin_with_no_list_says_so(project, run):
    with_pins(project, python="3.11")
    found = newest(run)
    major, minor = map(int, found["python"].split("."))
    assert (major, minor) >= (3, 14)
    assert found["rocm"] == "the base or the toolchain's own steps bring it"


def test_a_pin_in_an_apt_repositorys_address_gets_the_newest_folder_beside_it(project, web, run):
    write_files(web.root / "apt", {f"{name}/dists": "" for name in ("7.0.2", "7.9", "7.10", "8.0_alpha", "latest")})
    address = {"url": f"{web.url}/apt/${{rocm}}", "suite": "jammy", "key": f"{web.url}/key"}
    project.toolchain["apt_repositories"] = {"rocm": address}
    assert newest(run)["rocm"] == "7.10"
    web.faults["/apt/"] = [403]
    assert "HTTP 403" in newest(run)["rocm"]


def test_a_wheel_gets_the_newest_in_its_folder_for_the_same_python(project, web, run):
    names = [
        "kernels-2.9.1+rocm7.0.2-cp314-cp314-linux_x86_64.whl",
        "kernels-2.10.0+rocm7.0.2-cp314-cp314-linux_x86_64.whl",
        "kernels-2.11.0+rocm7.0.2-cp312-cp312-linux_x86_64.whl",
        "kernels_more-3.0-cp314-cp314-linux_x86_64.whl",
    ]
    write_files(web.root / "wheels", {name: wheel(name) for name in names})
    project.toolchain |= {"wheel_folder": f"{web.url}/wheels/", "components": {"kernels": {"about": "a stand-in"}}}
    with_pins(project, kernels=names[0])
    assert newest(run)["kernels"] == names[1]


def test_packages_of_a_toolchains_index_that_follow_one_pin_share_its_row(project, web, run):
    own = Index(web, "own")
    for name, version in [("sdk", "7.0.2"), ("sdk", "7.1.0"), ("kernels", "2.0.dev1"), ("kernels", "1.0")]:
        own.add(name, version)
    project.toolchain |= {
        "index": own.url,
        "components": {name: {"about": "a stand-in"} for name in ("sdk", "kernels")},
    }
    with_pins(project, sdk="${rocm}", kernels="2.0.dev1")
    found = newest(run)
    assert (found["rocm"], found["kernels"], "sdk" in found) == ("7.1.0", "2.0.dev1", False)


class TagsInPages(RegistryHandler):
    """A stand-in for a registry that gives one tag a page, as the distribution specification allows."""

    def do_GET(self):
        tags, number = self.server.tags, int(self.path.partition("=")[2] or 0)
        self.send_response(200)
        if number + 1 < len(tags):
            self.send_header("Link", f'</v2/base/tags/list?last={number + 1}>; rel="next"')
        self.end_headers()
        self.wfile.write(json.dumps({"tags": [tags[number]]}).encode())


@pytest.mark.parametrize(
    ("pinned", "others", "expected"),
    [
        ("22.04", ["latest", "noble-20260101", "20260101", "24.04"], "24.04"),
        ("v26.4", ["v26.10", "v26.7", "v27.1-rc1"], "v26.10"),
        ("v9", ["v10", "v11a"], "v10"),
        ("v0.5.9-rocm700-mi30x", ["v0.6.0-rocm700-mi35x", "v0.6.0-rocm720-mi30x"], "v0.5.9-rocm700-mi30x"),
        ("v0.5.14-mi35x-20260627", ["v0.5.14-mi35x-20260701"], "v0.5.14-mi35x-20260701"),
        ("rocm7.0.2_py3.12", ["rocm7.1_py3.12", "rocm6.4_py3.13"], "rocm7.1_py3.12"),
    ],
)
def test_a_base_gets_the_newest_tag_of_the_same_form(project, run, pinned, others, expected):
    with in_background(ThreadingHTTPServer(("127.0.0.1", 0), TagsInPages)) as server:
        server.tags, name = [pinned, *others], f"127.0.0.1:{server.server_port}/base"
        with_pins(project, base=f"{name}:{pinned}")
        assert newest(run)["base"] == f"{name}:{expected}"
