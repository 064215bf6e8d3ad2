"""What a key covers, and what it does not."""

import os
import re
import string
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.lock.slots import Slot
from imgbuild.plan.plan import make_plan
from imgbuild.sources.git import Submodule
from support.matrices import (
    EVERY_FIELD,
    as_read,
    keys,
    lock_with_stand_ins,
    plan_of,
    planned,
    replaced,
    value_at,
    write,
)

TREE = read_yaml(EVERY_FIELD)
COMPILED = {"archive", "bundled", "kernels", "local"}
PACKAGES = "python-packages"
ON_THE_TOOLCHAIN = {"toolchain", "build-tools", "runtime", PACKAGES, *COMPILED}
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=20)


def keys_of(plan):
    return {name: artefact.key for name, artefact in plan.parts.items()}


def moved(before, after):
    return {name for name in before if before[name] != after[name]} - {"image"}


def path_of(dotted):
    return [int(step) if step.isdigit() else step for step in dotted.split(".")]


KEYS = keys_of(plan_of(TREE, locked=True))


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        ("stacks.parent.pins.kernels", "7654321", {"kernels", "local"}),  # local has its checkout as an input
        ("stacks.parent.pins.archive", "1.1", {"archive"}),
        ("stacks.parent.pins.ready", "2.1", {"ready", "local"}),  # and is built with this one
        ("stacks.parent.archs", ["gfx942"], {"kernels", "runtime", PACKAGES}),
        ("components.kernels.submodules", [], {"kernels", "local"}),
        ("components.kernels.inputs.headers.ref", "v2", {"kernels"}),
        ("components.kernels.patches.1.input", "headers/other.patch", {"kernels"}),
        ("components.kernels.patches.2.cherry_pick", "abc1234", {"kernels"}),
        ("components.kernels.patches.3.replace", "-Os", {"kernels"}),
        ("components.kernels.build.requires", ["ninja<2"], {"kernels"}),
        ("components.kernels.build.apt", [], {"kernels"}),
        ("components.kernels.build.env", {}, {"kernels"}),
        ("components.kernels.build.folder", "other", {"kernels"}),
        ("components.kernels.build.script", "make wheel # again", {"kernels"}),
        ("components.bundled.toolchain_path", "/opt/other", {"bundled"}),
        ("toolchains.tools.base_by_arch.gfx950", "example.invalid/base:2", ON_THE_TOOLCHAIN),
        ("toolchains.tools.pins.rocm", "7.1", ON_THE_TOOLCHAIN),
        ("toolchains.tools.pins.python", "3.1", ON_THE_TOOLCHAIN),
        ("toolchains.tools.pins.held", "held-2.0-py3-none-any.whl", ON_THE_TOOLCHAIN),
        ("toolchains.recipe.apt", [], ON_THE_TOOLCHAIN),
        ("toolchains.recipe.apt_newer.at_least.runtime", "8", ON_THE_TOOLCHAIN),
        ("toolchains.recipe.conda", ["numerics=2"], ON_THE_TOOLCHAIN),
        ("toolchains.recipe.files", "local", ON_THE_TOOLCHAIN),
        ("toolchains.recipe.build_apt", ["zlib1g-dev"], {"build-tools", PACKAGES, *COMPILED}),
        ("toolchains.recipe.follows_apt", {}, set()),
        ("toolchains.recipe.env", {}, ON_THE_TOOLCHAIN),
        ("toolchains.recipe.script", "echo toolchain\n# again", ON_THE_TOOLCHAIN),
        ("components.kernels.git", "https://git.example.invalid/fork.git", set()),
        ("components.kernels.about", "other words", set()),
        ("components.kernels.build.memory_per_job", "8", set()),
        ("components.kernels.build.weight", "1", set()),
        ("components.kernels.requires", ["more"], {PACKAGES}),
        ("components.kernels.env", {}, set()),
        ("components.kernels.probes", {}, set()),
        ("stacks.mine.pip", ["more"], {PACKAGES}),
        ("stacks.mine.apt", ["more"], {PACKAGES}),
        ("stacks.mine.env", {"MORE": "x"}, set()),
    ],
)
def test_a_change_moves_these_keys_and_no_others(field, value, expected):
    assert moved(KEYS, keys_of(plan_of(replaced(TREE, path_of(field), as_read(value)), locked=True))) == expected


def test_shares_move_no_key_and_follow_their_component():
    plan = plan_of(TREE, locked=True)
    shared = make_plan(plan.resolution, shares=2)
    assert (keys_of(shared), shared.image.key) == (KEYS, plan.image.key)
    assert shared.stored.keys() - KEYS.keys() == {"kernels.share-1-of-2", "kernels.share-2-of-2"}
    assert shared.artefacts["kernels.share-1-of-2"].inputs["kernels"] == KEYS["kernels"]


def test_a_component_keeps_the_name_python_packages():
    tree = TREE | {"components": TREE["components"] | as_read({PACKAGES: {"sdist": "other"}})}
    pins = TREE["stacks"]["parent"]["pins"] | as_read({PACKAGES: "1.0"})
    plan = plan_of(replaced(tree, ["stacks", "parent", "pins"], pins), locked=True)
    assert (plan.artefacts[PACKAGES].kind, plan.foundation.name) == ("component", f"other-{PACKAGES}")


def test_a_submodules_commit_is_part_of_the_source():
    resolution = plan_of(TREE, locked=True).resolution
    other = {"third_party/ck": Submodule(repository="https://git.example.invalid/ck.git", commit="0" * 40)}
    resolution.entries[Slot("kernels")] = resolution.entries[Slot("kernels")].model_copy(update={"submodules": other})
    assert moved(KEYS, keys_of(make_plan(resolution))) == {"kernels", "local"}  # its checkout is an input of local


def test_files_count_by_content_and_mode_not_by_date(every_field):
    before = keys("mine")
    os.utime("local/pyproject.toml", (0, 0))
    write("ref: refs/heads/main", "local/.git/HEAD")
    write("{}", "local/imgbuild.lock")  # as with `path: .`
    assert keys("mine") == before
    Path("local/pyproject.toml").chmod(0o755)
    write("another patch", "patches/fix.patch")
    assert moved(before, keys("mine")) == {"local", "kernels"}


def test_jobs_and_site_settings_move_nothing(every_field, monkeypatch):
    before = keys("mine")
    site = {
        "NETWORK": "host",
        "CA_BUNDLE": every_field,
        "PROXY": "http://proxy.example.invalid",
        "INDEX_URL": "https://mirror.example.invalid/simple",
        "MIRRORS": "https://git.example.invalid/=https://mirror.example.invalid/",
        "REMOTE_CCACHE": "redis://cache.example.invalid",
    }
    for name, value in site.items():
        monkeypatch.setenv(f"IMGBUILD_{name}", str(value))
    assert keys("mine", "--max-jobs", "3") == before


def test_keys_are_provisional_until_locked(every_field):
    provisional = keys("mine")
    assert planned("mine")["locked"] is False
    assert moved(provisional, keys("mine", "--set", "archive=1.2")) == {"archive"}
    lock_with_stand_ins(every_field)
    assert planned("mine")["locked"] is True
    assert moved(provisional, keys("mine")) == provisional.keys() - {"image"}
    assert planned("mine", "--set", "archive=1.2")["locked"] is False


def test_a_commit_in_capitals_is_the_same_commit(every_field):
    write(every_field.read_text().replace("0123456", "0123abc").replace("ref: v1", "ref: abcdef12"))
    lock_with_stand_ins(every_field)
    before = planned("mine")
    write(re.sub(r"0123abc|1234e56|abcdef12", lambda found: found[0].upper(), every_field.read_text()))
    assert planned("mine") == before
    assert planned("mine", "--set", "kernels=0123ABC") == before


def shuffled(tree, random, key=None):
    if isinstance(tree, dict):
        return {name: shuffled(tree[name], random, name) for name in random.sample(list(tree), len(tree))}
    if isinstance(tree, list):
        return [shuffled(item, random) for item in (tree if key == "patches" else random.sample(tree, len(tree)))]
    return tree


@settings(seeded, max_examples=8)
@given(st.randoms(use_true_random=True), st.sampled_from([None, 1, 4]), st.booleans())
def test_keys_are_blind_to_order_and_layout(random, indent, escapes):
    build = path_of("components.kernels.build")
    tree = replaced(TREE, build, value_at(TREE, build) | as_read(_SEVERAL_OF_EACH))
    rewritten = as_read(shuffled(tree, random), indent=indent, ensure_ascii=escapes)
    assert plan_of(rewritten).image.key == plan_of(tree).image.key


_SEVERAL_OF_EACH = {"apt": ["a", "b", "c"], "requires": ["a", "b", "c"], "env": {"A": "é", "B": "2", "C": "3"}}


@seeded
@given(
    st.sampled_from(["build.env.TARGETS", "build.script", "build.folder", "patches.3.find", "patches.3.replace"]),
    st.text(string.ascii_letters + string.punctuation.replace("/", "") + " é🙂", min_size=1),
)
def test_a_key_is_sensitive_to_every_character(field, more):
    path = path_of(f"components.kernels.{field}")
    changed = replaced(TREE, path, as_read(value_at(TREE, path) + more))
    assert moved(KEYS, keys_of(plan_of(changed, locked=True))) == {"kernels"}
