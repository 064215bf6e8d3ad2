"""A lock that the first release made for a shipped stack still pins it whole, though the recipes have changed.

That release's own code wrote stacks/imgbuild.lock, with the stand-in resolver of support.matrices.
If a change to a recipe fails a test here, put what the recipe was into the newest file of dockerfiles/earlier.
"""

import json
import shutil
from pathlib import Path

import pytest

from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.files import DOCKERFILES
from imgbuild.lock.earlier import select_as_locked
from imgbuild.lock.files import LockFiles
from imgbuild.lock.format import read_lock
from imgbuild.lock.locker import Locker
from imgbuild.lock.slots import Slot
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, read_stack, select
from imgbuild.matrix.version_rules import rulebook
from imgbuild.sources.file import FileSource
from imgbuild.sources.git import GitSource
from imgbuild.sources.image import ImageSource
from imgbuild.sources.index import IndexSource
from imgbuild.sources.python import PythonPackages
from support import released
from support.cli import REPOSITORY
from support.matrices import in_process, stand_in_entry

SAMPLES = released.SAMPLES / "stacks"
RELEASED = read_lock(SAMPLES / "imgbuild.lock")
ANY_VERSIONS = [f"--waive={rule}" for rule in rulebook().rules]  # the stand-in resolver gave everything version 1.0
WARNING = "was locked by an earlier imgbuild"


@pytest.fixture(autouse=True)
def _a_copy(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def keep_only(label):
    """So that no other stack's section can make up for it."""
    lock = json.loads(Path("imgbuild.lock").read_text())
    Path("imgbuild.lock").write_text(json.dumps(lock | {"stacks": {label: lock["stacks"][label]}}))


def as_locked(choice):
    definitions = Definitions()
    locks = LockFiles(definitions.lock_path)
    return locks.look_up(select_as_locked(definitions, choice, locks))


@pytest.mark.parametrize("label", RELEASED)
def test_it_pins_every_cell_whole(label):
    keep_only(label)
    stack, toolchain = label.split("/")
    for arch in read_stack(Definitions(), stack).archs:
        resolution = as_locked(Choice(stack, toolchain, (arch,)))
        assert resolution.missing == []
        assert all(entry in RELEASED[label].values() for entry in resolution.entries.values())


def test_each_entry_of_the_earlier_recipes_names_a_shipped_file():
    files = {name for path in (DOCKERFILES / "earlier").glob("*.yaml") for name in read_yaml(path)}
    assert files
    assert all((DOCKERFILES / name).is_file() or (REPOSITORY / name).is_file() for name in files)


def test_plan_and_render_take_it_with_a_warning_and_with_the_fixes_that_need_no_lock():
    plan = in_process("plan", "verl", "--json")
    assert (plan.json["locked"], plan.json["pins"]["mbridge"], WARNING in plan.stderr) == (True, "0.15.1", True)
    assert in_process("render", "verl", "-o", "out", "--json").json["locked"]
    dockerfile = Path("out/Dockerfile").read_text()
    assert all(text in dockerfile for text in ("ccache-4.11.3", "libibverbs1", "/opt/verl/examples"))


def test_a_locked_build_gets_as_far_as_the_engine_and_leaves_the_lock_alone():
    assert WARNING in in_process("build", "my-verl", "--locked", *ANY_VERSIONS, "--no-host-probe", expect=3).stderr
    assert Path("imgbuild.lock").read_bytes() == (SAMPLES / "imgbuild.lock").read_bytes()


def test_a_change_to_the_matrix_is_still_not_locked():
    Path("matrix.yaml").write_text(Path("matrix.yaml").read_text().replace("lm-eval", "other"))
    run = in_process("build", "my-verl", "--locked", *ANY_VERSIONS, expect=1)
    assert ("not locked" in run.stderr, WARNING in run.stderr) == (True, False)


def test_the_default_toolchain_is_todays_if_the_lock_has_it_and_else_the_earlier_one():
    cells = [as_locked(Choice("vime")).cell]
    keep_only("my-vime/rocm7.0.2")
    cells.append(as_locked(Choice("my-vime")).cell)
    assert [(cell.toolchain_name, cell.default_tag) for cell in cells] == [
        ("rocm7.0.2-torch2.10", "imgbuild/vime:gfx950"),
        ("rocm7.0.2", "imgbuild/my-vime:gfx950"),
    ]


@pytest.mark.parametrize("label", [label for label in RELEASED if label != "starter/debian-forky"])
def test_locking_again_resolves_only_what_is_new_and_offers_every_version_to_keep(label, monkeypatch):
    keep_only(label)
    stack, toolchain = label.split("/")
    asked, offered = set(), {}

    def source(request, *_, **__):
        asked.add(getattr(request, "url", None) or request.repository)
        return stand_in_entry("", request, None)

    def closure(request, *_, place, keep, **__):
        offered[Slot.parse(place.partition(": ")[2])] = keep.versions if keep else {}
        return stand_in_entry("", request, None)

    for kind in (FileSource, GitSource, ImageSource, IndexSource):
        monkeypatch.setattr(kind, "resolve", source)
    monkeypatch.setattr(PythonPackages, "resolve", closure)
    monkeypatch.setattr(Locker, "hosts", lambda _: set())
    in_process("lock", stack, "--toolchain", toolchain, "--arch", "gfx950")

    cell = select(Definitions(), Choice(stack, toolchain, ("gfx950",)))
    assert asked <= {cell.toolchain.ccache, "https://github.com/ISEEKYAN/mbridge.git"}
    for slot, keep in offered.items():
        assert keep == (RELEASED[label][slot].versions if slot in RELEASED[label] else {})
    again = in_process("plan", stack, "--toolchain", toolchain, "--arch", "gfx950", "--json")
    assert (again.json["locked"], WARNING in again.stderr) == (True, False)


def test_a_lock_from_before_extras_and_whole_pull_requests_still_serves():
    run = in_process("plan", "mine", "--json", "-f", released.SAMPLES / "requests/matrix.yaml")
    assert (run.json["locked"], WARNING in run.stderr) == (True, True)
