"""A cache hit is never wrong: a warm build has the files of a cold one, and --rebuild outdates all that it should."""

import gzip
import random
import uuid

import pytest

from imgbuild.network.site import load_site
from imgbuild.sources.uv import index_url
from support.cli import imgbuild
from support.packages import Index, archive
from support.projects import actions, built, compiling, package
from support.repositories import write_files
from support.services import docker

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_toolchain")]

# All that an edit can change ends up in the wheel.
RECORDING = """
echo "$(python -c 'import core; print(core.MARK)') $SETTING $(ls /usr/include | wc -l) $(ls)" >>plugin.py.txt
printf '#!/bin/sh\\nexec /usr/bin/gcc -DFLAG=%s "$@"\\n' "$(cat flag)" >/tmp/wrapper && chmod +x /tmp/wrapper
echo 'int flag = FLAG;' >flag.c && ccache /tmp/wrapper -c flag.c
echo "FOUND = '$(cat plugin.py.txt flag.o | sha256sum)'" >>plugin.py
"""
LIST_FILES = "find /opt/venv/lib /opt/imgbuild /opt/core -type f ! -name '*.pyc' -exec sha256sum {} + | sort -k2"


def python_says(image, code, env=None):
    return docker("run", "--rm", "--network=none", image, "python", "-c", code, env=env)


def edits_of(project):
    """Each sets one thing to the state with this number, so that a series also comes back to earlier states."""
    plugin = project.components["plugin"]

    def write(name, text):
        write_files(project.folder, {name: text})

    return [
        lambda n: write("core/core.py", f"MARK = {n}"),
        lambda n: write("plugin/flag", str(n)),
        lambda n: write("plugin/more.txt", "") if n else (project.folder / "plugin/more.txt").unlink(missing_ok=True),
        lambda n: plugin.update(exclude=["*.txt"] * n),
        lambda n: plugin["build"].update(env={"SETTING": str(n)}),
        lambda n: plugin.update(patches=[{"edit": "plugin.py", "find": "MARK", "replace": "OTHER"}] * n),
        lambda n: project.toolchain.update(build_apt=["ccache", *["zlib1g-dev"] * n]),
        lambda n: project.stack.update(pip=[f"six==1.{16 + n}.0"]),
    ]


@pytest.mark.parametrize("seed", [1, 2])
def test_after_random_edits_a_warm_build_has_the_files_of_a_cold_one(project, old_engine, tag, seed):
    project.add("core", package("core", code="MARK = 0"), tree="/opt/core")
    build = compiling(RECORDING, requires=["core"], env={"SETTING": "0"})
    project.add("plugin", package("plugin") | {"flag": "0"}, build=build)
    chance, edits = random.Random(seed), edits_of(project)
    project("build", "--no-smoke", "-t", tag)
    # Every edit is made, and some are taken back.
    series = [(edit, 1) for edit in chance.sample(edits, len(edits))] + [(edit, 0) for edit in chance.sample(edits, 2)]
    for edit, state in series:
        edit(state)
        project("build", "--no-smoke", "-t", tag)

    project("render", "-o", project.folder / "out")
    docker("builder", "prune", "--all", "--force", env=old_engine.env)
    bundle = [f"--secret=id=ca,src={path}" for path in filter(None, [load_site({}).ca_bundle])]
    docker("build", "--network=host", *bundle, "--tag", tag, project.folder / "out", env=old_engine.env)
    try:
        warm, cold = (docker("run", "--rm", tag, "sh", "-c", LIST_FILES, env=env) for env in (None, old_engine.env))
    finally:
        docker("rmi", tag, env=old_engine.env)
        docker("builder", "prune", "--all", "--force", env=old_engine.env)
    assert "/plugin.py" in warm
    assert set(warm.splitlines()) ^ set(cold.splitlines()) == set()


@pytest.fixture
def dated(project, web):
    """A toolchain that is quick to build and never the same twice, with a component and an sdist that record it."""
    key = project("build", "--only=build-tools").named("artefacts")["build-tools"]["key"]
    docker("tag", f"imgbuild-artefact:build-tools-{key}", base := f"imgbuild-test/dated:{uuid.uuid4().hex}")
    project.toolchain = {
        "prebuilt": True,
        "rocm_torch": False,
        "pins": project.toolchain["pins"] | {"base": base},
        "script": f"date +%s%N >/opt/made # {uuid.uuid4()}",
    }
    recording = "open('{0}.py', 'w').write('ON = ' + open('/opt/made').read()); import setuptools; setuptools.setup()"
    project.add("kern", package("kern") | {"setup.py": recording.format("kern")})
    metadata = "Metadata-Version: 2.2\nName: ext\nVersion: 1.0\n"
    files = package("ext") | {"setup.py": recording.format("ext"), "PKG-INFO": metadata}
    sdist = gzip.compress(archive({f"ext-1.0/{name}": text for name, text in files.items()}))
    (index := Index(web)).add_file("ext", "ext-1.0.tar.gz", sdist)
    index.pass_on(["setuptools"], index_url(load_site({})))
    project.stack["indexes"] = {"ext": index.url}
    yield
    docker("rmi", base, check=False)


def dates_in(image):
    return set(python_says(image, "import kern, ext; print(kern.ON, ext.ON, open('/opt/made').read())").split())


@pytest.mark.usefixtures("dated")
def test_nothing_that_holds_a_rebuilt_toolchains_old_result_is_current(project, tag):
    project.other_stacks["sibling"] = {"extends": "mine", "env": {"OTHER": "1"}}

    def dates_of_the_sibling():
        project.save()
        imgbuild("build", "sibling", "--no-smoke", "-t", tag, cwd=project.folder)
        return dates_in(tag)

    [first] = dates_of_the_sibling()
    project("build", "--only=toolchain", "--rebuild=toolchain")
    assert project("plan").named("artefacts")["kern"]["action"] == "build"
    [second] = dates_of_the_sibling()
    assert second != first

    # BuildKit still has the first one's layers, and uv the wheel that was made on them.
    project.toolchain["off_path"] = ["/nowhere"]
    assert dates_of_the_sibling() == {second}
    project.toolchain["script"] += " and another toolchain"
    [third] = dates_of_the_sibling()
    assert third not in (first, second)


def test_a_rebuild_reaches_the_store_and_the_engines_that_use_it(project, store, old_engine, tag):
    project.add("kern", build=compiling('echo "ON = $(date +%s%N)" >kern.py'))
    flags = ["--store", store, "--no-smoke", "-t", tag]
    project("build", *flags)
    project("build", *flags, env=old_engine.env)
    project("build", "--only=kern", "--rebuild=kern")  # without the store, which so has the older copy
    assert built(run := project("build", *flags)) == []
    assert "kern: pushed" in run.stderr
    assert actions(project("build", *flags, env=old_engine.env))["kern"] == "pull"
    code = "import kern; print(kern.ON)"
    assert python_says(tag, code, old_engine.env) == python_says(tag, code)
    assert set(actions(project("build", *flags, env=old_engine.env)).values()) == {"reuse"}
