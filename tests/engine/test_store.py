"""Sharing artefacts and compiled objects: a real registry, a real Redis, and two real engines."""

import re
import uuid

import pytest

from support import services
from support.cli import imgbuild
from support.projects import actions, built, compiling, package
from support.repositories import Repository
from support.services import docker

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_toolchain")]


def layers(image, env=None):
    return docker("inspect", "--format={{json .RootFS.Layers}}", image, env=env)


def test_another_engine_pulls_what_one_built_and_hits_its_objects(project, web, store, old_engine, tag):
    repository = Repository(web, "one")
    unique = f"echo 'int v{uuid.uuid4().hex};' >unique.c; cc -c unique.c"
    project.pin("one", repository.commit(package("one")), git=repository.url, build=compiling(unique))
    with services.redis(password := uuid.uuid4().hex) as redis:
        flags = ["--store", store, "--remote-ccache", redis, "--no-smoke", "-t", tag]
        assert built(project("build", *flags)) == ["one"]

        assert actions(project("plan", "--store", store, env=old_engine.env))["one"] == "pull"
        run = project("build", *flags, env=old_engine.env)
        assert (actions(run)["one"], built(run)) == ("pull", [])
        assert layers(tag, old_engine.env) == layers(tag)

        project.stack["pins"]["one"] = repository.commit(package("one"))
        project("lock")
        assert project("plan", env=old_engine.env).named("artefacts")["one"]["reason"] == "commit changed"
        run = project("build", *flags, "--store-read-only", env=old_engine.env)
        assert run.named("artefacts")["one"]["ccache"] == {"hits": 2, "misses": 0, "remote_errors": 0}
        assert actions(project("plan", "--store", store))["one"] == "build"  # read-only pushed nothing

        for remote, hits in ((["--remote-ccache", redis], 2), ([], 0)):
            docker("builder", "prune", "--all", "--force", env=old_engine.env)  # all that garbage collection can take
            run = project("build", "--only=one", "--rebuild=one", *remote, env=old_engine.env)
            assert run.named("artefacts")["one"]["ccache"]["hits"] == hits

        run = project("build", "--only=one", "--remote-ccache", redis.replace(password, f"not-{password}"))
        assert "requests to the remote ccache failed" in run.stderr
        assert password not in run.stderr


def test_components_are_spread_over_builders_the_heaviest_first(project, store, old_engine):
    project.add("light", build=compiling(weight=1))
    project.add("heavy", build=compiling("sleep 3", weight=9))
    with services.context_of(old_engine) as context:
        builders = ["--builder", context, "--builder", docker("context", "show")]
        assert "work through the store" in project("build", *builders, expect=2).stderr
        results = project("build", *builders, "--store", store, "--only=light", "--only=heavy").named("artefacts")
    assert results["heavy"]["builder"] == context != results["light"]["builder"]
    assert actions(project("plan"))["heavy"] == "reuse"


@pytest.fixture(scope="module")
def buildkit():
    with services.second_engine(store="containerd") as engine, services.buildkit_endpoint(engine) as address:
        yield address


def built_on(project, store, *creation):
    """Builds a new component on a new buildx builder."""
    name = f"imgbuild-test-{uuid.uuid4().hex[:8]}"
    project.add("one", build=compiling())
    docker("buildx", "create", "--name", name, *creation)
    try:
        run = project("build", "--builder", name, "--store", store, "--only=one", "--max-jobs=8")
    finally:
        docker("buildx", "rm", name)
    assert run.named("artefacts")["one"]["builder"] == name
    assert actions(project("plan"))["one"] == "reuse"
    return run


def test_a_remote_builder_works_through_the_store(project, store, buildkit):
    built_on(project, store, "--driver=remote", buildkit)


def test_a_builder_in_a_container_works_through_the_store_within_its_limits(project, store, buildkit):
    services.push_buildkit_stand_in(image := f"{store}:buildkit", buildkit)
    options = f"--driver-opt=image={image},network=host,cpu-quota=100000,cpu-period=100000"
    try:
        run = built_on(project, store, "--driver=docker-container", options)
    finally:
        docker("rmi", image)
    assert "used 1 of the 8 jobs" in run.stderr


def push_impostor(project, store, name):
    impostor = f"{store}:{name}-{project('plan').named('artefacts')[name]['key']}"
    docker("buildx", "build", "--push", "-t", impostor, "-", stdin='FROM scratch\nCOPY <<EOF /x\nx\nEOF\nLABEL a="b"')
    docker("rmi", impostor)


def test_a_toolchain_that_is_built_instead_still_needs_the_locked_base(project, store):
    docker("tag", "debian:forky", base := f"{store}:base")
    project.toolchain |= {"pins": project.toolchain["pins"] | {"base": base}, "env": {"NEW": uuid.uuid4().hex}}
    project("lock")
    docker("rmi", base)
    push_impostor(project, store, "toolchain")
    assert "--update base" in project("build", "--only=toolchain", "--store", store, expect=3).stderr


def test_the_tools_are_pulled_after_the_toolchain_whose_layers_they_share(project, store):
    flags = ["--only=toolchain", "--only=build-tools", "--store", store]
    project("build", *flags)
    with services.second_engine() as engine:
        said = project("build", *flags, env=engine.env).stderr
    assert said.index("toolchain: pulled") < said.index("build-tools: pulling")


@pytest.mark.parametrize("has_tools", [True, False])
def test_an_artefact_that_is_not_what_its_key_says_is_built_instead(project, store, old_engine, has_tools):
    project("build", "--only=toolchain", "--only=build-tools", "--store", store)
    tools = project("build", "--only=build-tools", "--store", store, env=old_engine.env).named("artefacts")
    if not has_tools:
        docker("rmi", f"imgbuild-artefact:build-tools-{tools['build-tools']['key']}", env=old_engine.env)
    project.add("one")
    project("lock")
    push_impostor(project, store, "one")
    run = project("build", "--only=one", "--store", store, "--store-read-only", env=old_engine.env)
    assert "is not what its key says" in run.stderr
    assert built(run) == ["one"]


@pytest.mark.parametrize(
    ("fault", "named"), [(401, "nauthorized|basic"), (429, "toomanyrequests"), (503, "503"), ("drop", "EOF|reset")]
)
def test_a_store_in_trouble_is_a_warning_and_not_a_missing_key(project, web, fault, named):
    web.faults["/v2/"] = [fault] * 1000
    store = f"{web.url.removeprefix('http://')}/store"
    project.add("one", package("one", code="shared by the cases"))
    run = project("build", "--only=one", "--store", store)
    assert re.search(f"warning: the store cannot be read.*({named})", run.stderr), run.stderr
    project.add("one")
    assert actions(project("plan", "--store", store))["one"] == "unknown"


def test_a_store_that_refuses_pushes_is_a_warning(project, web):
    (web.root / "v2").mkdir()
    web.faults["/blobs/"] = [403] * 1000
    project.add("one")
    run = project("build", "--only=one", "--store", f"{web.url.removeprefix('http://')}/store")
    assert built(run) == ["one"]
    assert run.stderr.count("nothing more is pushed") == 1


def test_a_push_that_is_required_fails_the_build_and_is_made_up_for(project, web, store):
    (web.root / "v2").mkdir()
    project.add("one")
    flags = ["--only=one", "--require-push"]
    troubled = f"--store={web.url.removeprefix('http://')}/store"
    assert "Pass a --store" in project("build", *flags, expect=2).stderr

    web.faults = {"/v2/": [503] * 1000}
    assert project("build", *flags, troubled, expect=3).named("artefacts")["one"]["status"] == "not-run"

    web.faults = {"/blobs/": [403] * 1000}
    assert project("build", *flags, troubled, expect=3).json["error"]["cause"].endswith(": build-tools, one")

    run = project("build", *flags, "--store", store)
    assert built(run) == []
    assert "one: pushed" in run.stderr


def test_prune_frees_what_no_stack_uses_and_nothing_else(project, store, old_engine):
    def images():
        return set(docker("images", "--format={{.Repository}}:{{.Tag}}", env=old_engine.env).split())

    def key(run):
        return f"imgbuild-artefact:one-{run.named('artefacts')['one']['key']}"

    project("build", "--only=toolchain", "--only=build-tools", "--store", store)
    project.add("one", build=compiling(compiles="gpu"))
    old = key(project("build", "--only=one", "--store", store, env=old_engine.env))
    project.add("one", build=compiling(compiles="gpu"))
    current = key(project("build", "--only=one", "--arch=gfx90a", env=old_engine.env))
    docker("tag", old, "kept/by-user:1", env=old_engine.env)
    before = images()

    imgbuild("prune", "--lock=absent", cwd=project.folder, env=old_engine.env, expect=2)
    listed = imgbuild("prune", "--dry-run", "--json", cwd=project.folder, env=old_engine.env).json["removed"]
    assert images() == before
    assert imgbuild("prune", "--older-than=1", "--json", cwd=project.folder, env=old_engine.env).json["removed"] == []
    imgbuild("prune", cwd=project.folder, env=old_engine.env)
    assert before - images() == set(listed)
    assert old in listed
    assert {current, "kept/by-user:1", "debian:forky"} <= images()
    assert actions(project("plan", env=old_engine.env))["toolchain"] == "reuse"
