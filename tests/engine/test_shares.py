"""One component's compile in shares, on two real engines and a real registry."""

import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import services
from support.projects import actions, package
from support.repositories import write_files
from support.services import docker

SOURCES = {f"part_{number}.c": f"int part_{number}(void) {{ return {number}; }}\n" for number in range(6)}
# A share cannot link this program, since most of its objects are empty.
MAIN = "".join(f"int {name[:-2]}(void);" for name in SOURCES) + "int main(void) { return part_1() + part_4() - 5; }"
SCRIPT = """
for source in *.c; do cc -include new.h -MD -c "$source"; done
cc *.o -o program
./program
echo "DIGEST = '$(sha256sum <program)'" >parts.py
uv build -q --wheel --no-build-isolation -o "$WHEELS"
"""
SHARES = ["parts.share-1-of-2", "parts.share-2-of-2"]


@pytest.fixture
def parts(project):
    files = package("parts") | SOURCES | {"main.c": MAIN, "new.h": f"typedef int new_to_ccache_{uuid.uuid4().hex};"}
    project.add("parts", files, build={"compiles": "host", "script": SCRIPT, "compile_seconds": {"part_*": 1}})
    return project


def counts(run, name="parts"):
    found = run.named("artefacts")[name]["ccache"]
    return found["hits"], found["misses"]


def digest_in(tag, env=None):
    return docker("run", "--rm", "--network=none", tag, "python", "-c", "import parts; print(parts.DIGEST)", env=env)


def test_the_last_build_takes_every_object_from_the_shares_of_two_engines(parts, store, old_engine):
    with services.context_of(old_engine) as context:
        builders = ["--builder", context, "--builder", docker("context", "show")]
        run = parts("build", "--shares=2", *builders, "--store", store, "--only=parts")
    results = run.named("artefacts")
    assert {results[share]["builder"] for share in SHARES} == {context, docker("context", "show")}
    assert [counts(run, share) for share in SHARES] == [(0, 3 + 1)] * 2  # each also compiles main.c
    assert counts(run) == (7, 0)

    container = docker("create", f"imgbuild-artefact:{SHARES[0]}-{results[SHARES[0]]['key']}", "nothing")
    listing = subprocess.getoutput(f"docker export {container} | tar t")
    docker("rm", container)
    assert "CACHEDIR.TAG" in listing
    assert ".whl" not in listing


@pytest.mark.slow
def test_jobs_that_share_only_a_store_give_what_an_unshared_build_gives(parts, store, old_engine, tag):
    flags = ["--shares=2", "--store", store, "--require-push"]
    parts("build", "--only=toolchain", "--only=build-tools", *flags)
    parts("build", f"--only={SHARES[0]}", *flags)
    parts("build", f"--only={SHARES[1]}", *flags, env=old_engine.env)
    assert actions(parts("plan", "--store", store))["parts"] == "build"
    with services.second_engine() as engine:
        run = parts("build", "--no-smoke", "-t", tag, *flags, env=engine.env)
        assert ([actions(run)[share] for share in SHARES], counts(run)) == (["pull", "pull"], (7, 0))
        shared = digest_in(tag, engine.env)
    unshared = parts("build", "--no-smoke", "-t", tag)
    assert (counts(unshared), digest_in(tag)) == ((3 + 1, 3), shared)


@pytest.mark.slow
def test_a_lost_share_costs_only_time(parts, tag):
    first_share_dies = """case ${IMGBUILD_SCHEDULE:-} in *'"share": [1,'*) exit 1 ;; esac"""
    parts.components["parts"]["build"]["script"] = first_share_dies + SCRIPT
    run = parts("build", "--shares=2", "--no-smoke", "-t", tag)
    assert "This share is lost" in run.stderr
    assert (run.named("artefacts")[SHARES[0]]["status"], counts(run)) == ("failed", (3 + 1, 3))
    assert digest_in(tag)
    parts("build", "--shares=2", f"--only={SHARES[0]}", expect=1)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["part_3.c", "main.c"], ids=["divided", "not divided"])
def test_a_real_compile_error_fails(parts, source):
    write_files(parts.folder / "parts", {source: "no code;"})
    run = parts("build", "--shares=2", "--only=parts", expect=1)
    assert f"{source}:1:1: error: unknown type name" in run.json["error"]["message"]
    assert run.named("artefacts")["parts"]["status"] == ("failed" if source == "main.c" else "not-run")


@pytest.mark.slow
def test_a_builder_that_dies_in_a_share_is_replaced(parts, store, tmp_path):
    parts.components["parts"]["build"]["script"] = f"echo compiling has begun\nsleep 5{SCRIPT}"
    with services.second_engine() as engine, services.context_of(engine) as context, ThreadPoolExecutor() as pool:
        builders = ["--builder", context, "--builder", docker("context", "show")]
        flags = ["--shares=2", "--only=parts", *builders, "--store", store]
        running = pool.submit(parts, "build", *flags, env={"IMGBUILD_CACHE_DIR": str(tmp_path)})
        log = f"logs/*/{SHARES[0]}.log"
        services.wait_until(lambda: any("\ncompiling has begun" in one.read_text() for one in tmp_path.glob(log)))
        engine.stop()
        run = running.result()
    assert f"the builder '{context}' no longer answers, so {SHARES[0]} goes to another" in run.stderr
    assert counts(run) == (7, 0)
