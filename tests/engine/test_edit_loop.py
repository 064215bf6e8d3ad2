"""Working on a component: --edit, --set with a checkout, a build's shell, its progress, and its wheels."""

import re
import shlex
import subprocess
import uuid

import pytest

from imgbuild.engine.artefacts import local_reference
from support.cli import IMGBUILD, imgbuild
from support.projects import Project, compiling, package
from support.repositories import Repository, write_files
from support.services import docker
from support.web import serving

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_toolchain")]

SOURCE = {
    "pyproject.toml": '[project]\nname = "kit"\nversion = "1.0"\n'
    '[tool.setuptools.package-data]\nkit = ["*.so", "*.yaml"]\n',
    ".gitignore": "*.so\ngenerated.py\n",
    "native/answer.c": "int answer(void) { return 42; }\n",
    "src/kit/__init__.py": (
        "import ctypes, pathlib\nHERE = pathlib.Path(__file__).resolve().parent\n"
        "ANSWER = ctypes.CDLL(str(HERE / 'libanswer.so')).answer()\nWORD = 'built'\n"
    ),
    "src/kit/patched.py": "STATE = 'unpatched'\n",
    "src/kit/gone.py": "",
    "src/kit/config.yaml": "built",
}
BUILD = """\
cc -fPIC -c native/answer.c
cc -shared answer.o -o src/kit/libanswer.so
echo 'NUMBER = 7' >src/kit/generated.py
uv build -q --wheel --no-build-isolation -o "$WHEELS"
"""
TREE = {"train.py": "import lab; print('old script', lab.WORD)\n", "lab/__init__.py": "WORD = 'old'\n"}


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """A built image with a compiled git component, a tree and a package of the index."""
    folder = tmp_path_factory.mktemp("team")
    with serving(folder / "www") as web:
        project, project.tag = Project(folder / "project"), f"imgbuild-test/edits:{uuid.uuid4().hex[:12]}"
        project.upstream = Repository(web, "kit")
        commit = project.upstream.commit(SOURCE | {"README": uuid.uuid4().hex})
        patch = {"edit": "src/kit/patched.py", "find": "unpatched", "replace": "patched"}
        build = {"compiles": "host", "script": BUILD, "env": {"FLAVOUR": "mint"}}
        project.pin("kit", commit, git=project.upstream.url, patches=[patch], build=build)
        project.add("lab", TREE, tree="/opt/lab")
        project.stack["pip"] = ["six"]
        project.first = project("build", "--tag", project.tag, "--no-smoke")
        yield project
    docker("rmi", project.tag)


@pytest.fixture
def checkout(team, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    subprocess.run(["git", "clone", "--quiet", team.upstream.folder, tmp_path / "my kit"], check=True)
    return tmp_path / "my kit"


def python(team, code, *flags, **options):
    return imgbuild("run", team.tag, *flags, "--", "python", "-c", code, **options)


def test_changed_python_and_data_run_on_the_images_extension_and_patches(team, checkout):
    edits = {
        "src/kit/__init__.py": SOURCE["src/kit/__init__.py"].replace("built", "edit") + "class New: pass\n",
        "src/kit/extra/__init__.py": "from .deep import NAME\n",
        "src/kit/extra/deep.py": "NAME = 'new'\n",
        "src/kit/config.yaml": "edited",
        "src/kit/libanswer.so": "an old build",
        "src/kit/generated.py": "NUMBER = 'from an old build'",
    }
    write_files(checkout, edits)
    (checkout / "src/kit/gone.py").unlink()
    code = """
import inspect, pkgutil, kit, kit.extra, kit.generated, kit.patched
config = (kit.HERE / 'config.yaml').read_text()
print(kit.WORD, kit.ANSWER, kit.extra.NAME, kit.generated.NUMBER, kit.patched.STATE, config)
print('extra' in [one.name for one in pkgutil.iter_modules(kit.__path__)], inspect.getsource(kit.New), end='')
import kit.gone
"""
    before = sorted(checkout.rglob("*"))
    # From within the checkout, whose own `kit` Python would otherwise find first.
    run = python(team, code, "--edit=kit=..", "--here", "--user=1234", cwd=checkout / "src", expect=1)
    assert run.stdout == "edit 42 new 7 patched edited\nTrue class New: pass\n"
    assert "No module named 'kit.gone': the checkout of kit lacks it" in run.stderr
    assert "warning: kit" not in run.stderr
    assert sorted(checkout.rglob("*")) == before


def test_a_save_takes_effect_in_a_container_that_is_running(team, checkout):
    command = [*IMGBUILD, "run", team.tag, f"--edit=kit={checkout}", "--", "sh"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as shell:
        for word in ("built", "saved"):
            write_files(checkout, {"draft": SOURCE["src/kit/__init__.py"].replace("built", word)})
            (checkout / "draft").replace(checkout / "src/kit/__init__.py")  # as editors save
            print("python -c 'import kit; print(kit.WORD)'", file=shell.stdin, flush=True)
            assert shell.stdout.readline() == f"{word}\n"


def test_it_warns_of_native_changes_and_lost_patches(team, checkout):
    write_files(checkout, {"native/answer.c": "", "native/new.h": "", "src/kit/patched.py": "STATE = 'mine'\n"})
    run = python(team, "import kit.patched; print(kit.ANSWER, kit.patched.STATE)", f"--edit=kit={checkout}")
    assert run.stdout == "42 mine\n"
    assert "native sources differ from those that were compiled: native/answer.c, native/new.h." in run.stderr
    assert "patches are lost in the files that you have changed: src/kit/patched.py" in run.stderr


def test_a_tree_and_a_package_of_the_index_can_be_edited_at_once(team, checkout):
    changed = {f"lab/{name}": text.replace("old", "new") for name, text in TREE.items()}
    write_files(checkout.parent, changed | {"six/six.py": "print('my six')\n"})
    flags = ["--edit=lab=lab", "--edit=Six=six", "--", "sh", "-c", "python /opt/lab/train.py && python -m six"]
    assert imgbuild("run", team.tag, *flags, cwd=checkout.parent).stdout == "new script new\nmy six\n"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("kitt=.", "Did you mean 'kit'"),
        ("kit=native", "holds none of the Python"),
        ("kit=absent", "does not exist"),
        ("kit", "NAME=FOLDER"),
    ],
)
def test_a_wrong_edit_is_refused(team, checkout, edit, words):
    assert words in python(team, "", f"--edit={edit}", cwd=checkout, expect=125).stderr


def test_a_checkout_is_built_with_the_recipe_and_its_ccache(team, checkout, tag):
    write_files(checkout, {"src/kit/untracked.py": f"MARK = '{uuid.uuid4()}'"})
    lock = (team.folder / "imgbuild.lock").read_text()
    kit = team("build", f"--set=kit={checkout}", "--tag", tag, "--no-smoke").named("artefacts")["kit"]
    assert (kit["action"], kit["ccache"]["hits"], kit["ccache"]["misses"]) == ("build", 1, 0)
    code = "import kit.untracked, kit.patched; print(kit.ANSWER, kit.patched.STATE)"
    assert docker("run", "--rm", "--network=none", tag, "python", "-c", code).strip() == "42 patched"
    assert (team.folder / "imgbuild.lock").read_text() == lock


def test_a_failed_build_gives_the_command_for_a_shell_in_which_it_can_be_mended(team, checkout):
    write_files(checkout, {"native/answer.c": "not C"})
    remedy = team("build", f"--set=kit={checkout}", "--only=kit", expect=1).json["error"]["remedy"]
    command = shlex.split(remedy.partition("For a shell in its build: imgbuild ")[2])
    write_files(checkout, {"kept.c": SOURCE["native/answer.c"]})
    script = 'echo "$PWD $FLAVOUR"; cat src/kit/patched.py; cp kept.c native/answer.c; '
    script += "rebuild && ccache --print-log-stats; exit 7"
    printed = imgbuild(*command, cwd=team.folder, stdin=script, expect=7).stdout
    for line in ("/src mint", "STATE = 'patched'", "rebuild: the wheels are in /out/wheels", "cache_miss\t0"):
        assert f"\n{line}\n" in f"\n{printed}"
    assert re.search(r"_cache_hit\t1", printed)
    assert not docker("images", "--quiet", "imgbuild-preview")
    assert "Choose from: kit, lab." in imgbuild("build", "mine", "--shell=six", cwd=team.folder, expect=2).stderr


def test_a_long_compile_shows_its_progress_though_its_log_is_clipped(project):
    steps = 'seq -f "line %09.0f" 400000; for n in $(seq 13); do echo "[$n/100] cc"; sleep 1; done'
    project.add("long", package("long"), build=compiling(steps))
    run = project("build", "--only=long")
    assert re.search(r"long: compiling for \d+s: \d+/100 objects, \d ccache hits?, about \dm\d+s left", run.stderr)
    last = project("plan").named("artefacts")["long"]["last_build"]
    assert last["seconds"] == run.named("artefacts")["long"]["seconds"]


def test_its_wheels_install_in_the_plain_toolchain_and_are_checked_by_hash(team, tmp_path, store):
    keys = {name: one["key"] for name, one in team.first.named("artefacts").items()}
    export = ["export", team.tag, "--as=wheels", "-o", tmp_path / "wheels", "--json"]
    report = imgbuild(*export).json
    assert (report["wheels"], report["left_out"], report["rocm"]) == (["kit-1.0-py3-none-any.whl"], ["lab"], "7.0.2")
    assert re.match(r"six==[\d.]+ \\\n +--hash=sha256:", (tmp_path / "wheels/packages.txt").read_text())

    def install():
        script = "pip install -q --no-deps --require-hashes --no-index -r /wheels/requirements.txt 2>&1"
        script += " && python -c 'import kit; print(kit.ANSWER)' || :"
        inside = ["--network=none", "-v", f"{tmp_path}/wheels:/wheels", local_reference("toolchain", keys["toolchain"])]
        return docker("run", "--rm", *inside, "sh", "-c", script)

    assert install().split()[-1] == "42"
    team("build", "--only=kit", "--store", store)
    docker("rmi", local_reference("kit", keys["kit"]))
    assert "lacks the wheels of kit" in imgbuild(*export, expect=3).stderr
    assert imgbuild(*export, "--store", store).json == report

    (wheel := tmp_path / "wheels" / report["wheels"][0]).write_bytes(tampered := wheel.read_bytes() + b"\0")
    assert "DO NOT MATCH THE HASHES" in install()
    assert "already holds another kit-1.0" in imgbuild(*export, expect=2).stderr
    assert wheel.read_bytes() == tampered
